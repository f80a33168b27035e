"""What table.py times: each command as it is typed, and as it is called from Python."""

from typing import NamedTuple


class Row(NamedTuple):
    """In both texts {x} is yaml or json, {n} the number of hosts, and {out} a path that does not exist yet."""

    label: str
    command: str
    python: str = ""  # an expression; `twin()` opens the cloud
    kind: str = "plain"  # of inputs
    statuses: tuple[int, ...] = (0, 1)
    has_sizes: bool = True
    reads_much: bool = False  # so that YAML is timed at ten times too, even without --full


SERVERS_PER_HOST = 24
CLOUD = "--cloud cloud.{x} --config-file nova.conf"
STACKED = "--cloud stacked.{x} --config-file nova.conf"
LIKE = "cmp-000000"


def study(command, call, label="", **more):
    return Row(label or command, f"{command} {CLOUD}", f"twin().{call}", **more)


def requests(label, kind="plain", **more):
    return study("place requests.{x} -f json", "place('requests.{x}')", label, kind=kind, **more)


ROWS = [
    Row("--help", "--help", statuses=(0,), has_sizes=False),
    Row("init", "init {out}", statuses=(0,), has_sizes=False),
    Row("match", "match 5 5", statuses=(0,), has_sizes=False),
    Row("plugins", "plugins", "list_plugins()", statuses=(0,), has_sizes=False),
    Row("import", "import --save {out}.{x}", "import_cloud('{out}.{x}')", "live", (0,)),
    requests("place, request list", reads_much=True),
    study("place requests.{x}", "place('requests.{x}')", "place, as a table")._replace(python=""),
    requests("place, server groups", "groups"),
    requests("place, many projects", "projects"),
    requests("place, large counts", "counts"),
    requests("place, NUMA and PCI", "numa"),
    requests("place, Nova-style plugin", "plugin"),
    study("place stack.{x}", "place('stack.{x}')", "place, template", statuses=(0,)),
    study("place --flavor small --save {out}.{x}", "save('{out}.{x}')", "place --save", reads_much=True),
    Row("plan", "plan stack.{x} --config-file nova.conf", "plan('stack.{x}', config='nova.conf')", reads_much=True),
    Row("stack show", f"stack show shop {STACKED}", "twin('stacked.{x}').stack('shop')"),
    Row("stack delete", f"stack delete shop {STACKED}", "twin('stacked.{x}').delete_stack('shop')"),
    study("cluster scale web --to {n}", "clusters.resize('web', 'EXACT_CAPACITY', {n})", "cluster scale"),
    study("why --flavor small", "why('small')", "why, placed", statuses=(0,)),
    study("why --flavor too-big", "why('too-big')", "why, refused", statuses=(1,)),
    Row("lint", f"lint {CLOUD}", "lint('cloud.{x}', 'nova.conf')"),
    study("capacity", "capacity()"),
    study("capacity", "capacity()", "capacity, NUMA and PCI", kind="numa"),
    study("drain --aggregate rack0", "drain(aggregates='rack0')", "drain"),
    study("drain --each", "drain_each()"),
    study(
        f"size --flavor large --count {{n}} --like {LIKE}",
        f"size('large', count={{n}}, like='{LIKE}')",
        "size",
    ),
    study(f"size --growth 10% --like {LIKE}", f"size_growth(0.1, like='{LIKE}')", "size --growth, with room"),
    Row(
        "size --growth, hosts needed",
        f"size --growth 10% --like {LIKE} {CLOUD} --config-file tight.conf",
        f"Twin('cloud.json', ['nova.conf', 'tight.conf']).size_growth(0.1, like='{LIKE}')",
    ),
    study("report", "report()"),
    study("report --usage usage.csv -f html", "report(usage=['usage.csv'])", "report --usage -f html"),
    study("report", "report()", "report, NUMA and PCI", kind="numa"),
    study("replay trace.csv", "replay('trace.csv')", "replay"),
    Row(
        "compare",
        f"compare trace.csv {CLOUD} -j 1 --variant name=pack ram_weight_multiplier=-1",
        "compare('trace.csv', [Variant('pack', options=dict(ram_weight_multiplier=-1))], "
        "'cloud.{x}', 'nova.conf', jobs=1)",
    ),
    study("overcommit --now 0", "overcommit(now=0)", "overcommit"),
    study("rebalance --goal empty-hosts", "rebalance('empty-hosts')"),
    study("rebalance --goal stranded", "rebalance('stranded')"),
    study(
        "rebalance --goal hot --memory-threshold 50", "rebalance('hot', memory_threshold=50)", "rebalance --goal hot"
    ),
]
