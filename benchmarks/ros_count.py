"""Time a ROS stack that grows by Count and nested stacks: ros_count.py [SERVERS...] [--template FILE].

The built-in stack has twelve resources for each server. Another template must take the parameter NumberOfEcs.
"""

import argparse
import json
import tempfile
from pathlib import Path

from run import command_line

SERVERS_PER_HOST = 15
SERVERS_PER_CHILD = 20
CARDS_PER_SERVER = 3
VERSION = {"ROSTemplateFormatVersion": "2015-09-01"}
INDEX = {"Ref": "ALIYUN::Index"}


def calculate(expression: str, *numbers: object) -> object:
    return {"Fn::Calculate": [expression, 0, list(numbers)]}


def child() -> dict[str, object]:
    size = {"Ref": "Size"}

    def for_each_card(kind: str, **properties: object) -> object:
        count = calculate("{0}*{1}", size, CARDS_PER_SERVER)
        return {"Type": f"ALIYUN::{kind}", "Count": count, "Properties": properties}

    card, address = ({"Fn::Select": [INDEX, {"Ref": name}]} for name in ("Card", "Address"))
    server = {"Fn::Select": [calculate("{0}//{1}", INDEX, CARDS_PER_SERVER), {"Fn::GetAtt": ["Nodes", "InstanceIds"]}]}
    resources = {
        "Nodes": {"Type": "ALIYUN::ECS::InstanceGroup", "Properties": {"MaxAmount": size}},
        "Card": for_each_card("ECS::NetworkInterface"),
        "Plug": for_each_card("ECS::NetworkInterfaceAttachment", InstanceId=server, NetworkInterfaceId=card),
        "Address": for_each_card("VPC::EIP"),
        "Binding": for_each_card("VPC::EIPAssociation", InstanceId=card, AllocationId=address),
    }
    return VERSION | {"Parameters": {"Size": {"Type": "Number"}}, "Resources": resources}


def parent() -> dict[str, object]:
    total = {"Ref": "NumberOfEcs"}
    size = {"Fn::Min": [SERVERS_PER_CHILD, calculate("{0}-{1}*{2}", total, INDEX, SERVERS_PER_CHILD)]}
    slices = {
        "Type": "ALIYUN::ROS::Stack",
        "Count": calculate("({0}+{1}-1)//{1}", total, SERVERS_PER_CHILD),
        "Properties": {"TemplateBody": child(), "Parameters": {"Size": size}},
    }
    return VERSION | {"Parameters": {"NumberOfEcs": {"Type": "Number"}}, "Resources": {"Slice": slices}}


def measure(template: Path, servers: int, folder: Path) -> str:
    hosts = -(-servers // SERVERS_PER_HOST)
    cloud = {
        "hosts": [{"name": f"cmp-[1-{hosts}]", "vcpus": 64, "memory_mb": 262144, "disk_gb": 2000}],
        "flavors": [{"name": "small", "vcpus": 2, "ram": 4096, "disk": 40}],
    }
    (folder / "cloud.json").write_text(json.dumps(cloud))
    (folder / "limits.conf").write_text(f"[ros]\nmax_resources_per_stack = {max(300, servers // 10)}\n")
    files = [template, "--cloud", folder / "cloud.json", "--config-file", folder / "limits.conf"]
    options = ["--parameter", f"NumberOfEcs={servers}", "--default-flavor", "small", "-f", "json"]
    seconds, megabytes = command_line(["place", *files, *options], folder / "out.json")
    result = json.loads((folder / "out.json").read_text())
    placed, resources = sum(bool(server["host"]) for server in result["servers"]), sum(result["resources"].values())
    return f"| {placed:,} | {resources:,} | {hosts:,} | {seconds:.2f} s | {megabytes:.0f} MB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("servers", type=int, nargs="*", default=[3000, 30_000])
    parser.add_argument("--template", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        built_in = Path(folder, "stack.json")
        built_in.write_text(json.dumps(parent()))
        print("| servers placed | resources | hosts | command | peak memory |")
        print("| ---: " * 5 + "|")
        for servers in options.servers:
            print(measure(options.template or built_in, servers, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
