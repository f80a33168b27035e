"""Answer a JSON list of questions on standard input with Nova's own functions, and no services.

functions.py specs: what the API makes of a flavor and an image, and what the scheduler then asks of Placement.
functions.py claims: what a compute's claim gives each of a series of guests on one host.
"""

# The referee sets up Nova's imports, so it comes first.
# ruff: noqa: I001

import json
import logging
import sys
from collections import Counter

from referee import CONF, device_specs, numa_cell, pci_devices

from nova import objects
from nova.compute.api import API
from nova.pci import request as pci_request
from nova.pci.stats import PciDeviceStats
from nova.scheduler import request_filter
from nova.scheduler.utils import ResourceRequest
from nova.virt import hardware

FEATURE_FILTERS = (request_filter.ephemeral_encryption_filter, request_filter.virtio_sound_filter)


def configure(question):
    CONF.set_override("alias", [json.dumps(alias) for alias in question["aliases"]], "pci")
    pci_request.get_alias_from_config.cache_clear()


def admit(flavor, properties):
    flavor = objects.Flavor(
        name="f",
        flavorid="f",
        vcpus=flavor["vcpus"],
        memory_mb=flavor["ram"],
        root_gb=1,
        ephemeral_gb=0,
        swap=0,
        extra_specs=flavor["extra_specs"],
    )
    image = {"id": "00000000-0000-4000-8000-000000000000", "name": "i", "properties": properties}
    API._validate_flavor_image_nostatus(None, image, flavor, None, validate_numa=False)
    image = objects.ImageMeta.from_dict(image)
    policy = hardware.get_pci_numa_policy_constraint(flavor, image)
    return objects.RequestSpec(
        instance_uuid=image.id,
        flavor=flavor,
        image=image,
        numa_topology=hardware.numa_get_constraints(flavor, image),
        pci_requests=pci_request.get_pci_requests_from_flavor(flavor, policy),
        request_level_params=objects.RequestLevelParams(),
    )


def specs(question):
    """None if Nova would fail the request, in the API or later."""
    try:
        spec = admit(question["flavor"], question["properties"])
        for rule in FEATURE_FILTERS:
            rule(None, spec)
        queries = [ResourceRequest.from_request_spec(spec)]
        if queries[0].cpu_pinning_requested:
            queries.append(ResourceRequest.from_request_spec(spec, enable_pinning_translate=False))
    except Exception:
        return None
    sizes = {hardware.MEMPAGES_SMALL: "small", hardware.MEMPAGES_LARGE: "large", hardware.MEMPAGES_ANY: "any"}
    cells = spec.numa_topology.cells if spec.numa_topology else []
    return {
        "cells": [[c.memory, len(c.cpuset), len(c.pcpuset), sizes.get(c.pagesize, c.pagesize or None)] for c in cells],
        "threads": cells[0].cpu_thread_policy if cells else None,
        "isolate_emulator": bool(cells) and spec.numa_topology.emulator_threads_isolated,
        "devices": [[each.alias_name, each.count, each.numa_policy] for each in spec.pci_requests.requests],
        "queries": [
            {
                suffix or "": [group.resources, sorted(group.required_traits), sorted(group.forbidden_traits)]
                for suffix, group in query._rg_by_id.items()
            }
            for query in queries
        ],
    }


class Compute:
    def __init__(self, question):
        host = question["host"]
        CONF.set_override("packing_host_numa_cells_allocation_strategy", question["pack"], "compute")
        CONF.set_override("device_spec", device_specs(host), "pci")
        ratios = {key: host[key] for key in ("cpu_allocation_ratio", "ram_allocation_ratio")}
        self.limits = objects.NUMATopologyLimits(**ratios) if question["limited"] else None
        self.empty = objects.NUMATopology(cells=[numa_cell(*node) for node in enumerate(host["numa_nodes"])])
        self.stats = PciDeviceStats(self.empty)
        for device in pci_devices(host):
            self.stats.add_device(objects.PciDevice.create(None, {**device, "compute_node_id": 1}))
        self.guests = {}

    def usage(self, *more):
        topology = self.empty.obj_clone()
        for guest in (*(guest for guest, _ in self.guests.values()), *more):
            topology = hardware.numa_usage_from_instance_numa(topology, guest)
        return topology

    def boot(self, flavor):
        """None if the guest is turned away."""
        try:
            spec = admit(flavor, {})
        except Exception:
            return None
        requests = spec.pci_requests.requests
        guest = hardware.numa_fit_instance_to_host(
            self.usage(), spec.numa_topology, None, self.limits, requests, self.stats
        )
        if (spec.numa_topology and not guest) or not self.stats.support_requests(requests, None):
            return None
        try:
            self.usage(guest)
        except Exception:
            return None  # the fit kept the pins of a node that it tried earlier
        cells = guest.cells if guest else []
        devices = self.stats.consume_requests(requests, cells)
        self.guests[flavor["name"]] = guest, devices
        return {
            "cells": [[c.id, c.memory, len(c.cpuset), self.cores(c), c.pagesize or 4] for c in cells],
            "devices": sorted(Counter(int(device.address.split(":")[1], 16) - 1 for device in devices).items()),
        }

    def cores(self, cell):
        """The core of each pinned CPU. Which of a core's threads Nova takes is left to the order of a set."""
        cpus = {*(cell.cpu_pinning or {}).values(), *(cell.cpuset_reserved or ())}
        return sorted(min(core) for node in self.empty.cells for core in node.siblings for _ in core & cpus)

    def delete(self, name):
        for device in self.guests.pop(name, (None, []))[1]:
            self.stats.add_device(device)


def claims(question):
    compute = Compute(question)
    return [compute.delete(step["delete"]) if "delete" in step else compute.boot(step) for step in question["steps"]]


if __name__ == "__main__":
    logging.disable()
    CONF([], default_config_files=[], default_config_dirs=[])
    answers = []
    for question in json.load(sys.stdin):
        configure(question)
        answers.append({"specs": specs, "claims": claims}[sys.argv[1]](question))
    print(json.dumps(answers))
