"""The options of Nova that bear on placement, with Nova's groups, names, types and defaults."""

from oslo_config import cfg

from scheduler.model.image_properties import ARCHITECTURES

ALL_FILTERS = "nova.scheduler.filters.all_filters"
ALL_WEIGHERS = "nova.scheduler.weights.all_weighers"


def _ratios(prefix: str, resource: str, initial: float) -> list[cfg.Opt]:
    name = f"{prefix}_allocation_ratio"
    return [
        cfg.FloatOpt(name, min=0.0, help=f"Overcommit of {resource} on hosts that have no ratio of their own."),
        cfg.FloatOpt(f"initial_{name}", default=initial, min=0.0, help=f"Applies where {name} is unset or 0."),
    ]


def _multiplier(prefix: str, default: float, effect: str, minimum: float | None = None) -> cfg.Opt:
    return cfg.FloatOpt(
        f"{prefix}_weight_multiplier",
        default=default,
        min=minimum,
        help=f"A positive value favours {effect}. Aggregate metadata of the same name overrides it; the lowest wins.",
    )


OPTIONS: dict[str, list[cfg.Opt]] = {
    "DEFAULT": [
        *_ratios("cpu", "shared CPUs", 4.0),
        *_ratios("ram", "memory", 1.0),
        *_ratios("disk", "disk", 1.0),
        cfg.IntOpt("reserved_host_cpus", default=0, min=0, help="CPUs that each host keeps for itself."),
        cfg.IntOpt("reserved_host_memory_mb", default=512, min=0, help="Memory that each host keeps for itself."),
        cfg.IntOpt("reserved_host_disk_mb", default=0, min=0, help="Disk that each host keeps for itself."),
        cfg.StrOpt("default_availability_zone", default="nova", help="The zone of hosts that no aggregate gives one."),
        cfg.StrOpt("default_schedule_zone", help="The zone of requests that name none."),
    ],
    "scheduler": [
        cfg.IntOpt(
            "max_placement_results",
            default=1000,
            min=1,
            help="Placement returns at most this many candidates, and filters see no others.",
        ),
    ],
    "filter_scheduler": [
        cfg.MultiStrOpt(
            "available_filters",
            default=[ALL_FILTERS],
            help="Dotted paths of the filters that enabled_filters may name. Repeat the option for each.",
        ),
        cfg.ListOpt(
            "enabled_filters",
            default=[
                "ComputeFilter",
                "ComputeCapabilitiesFilter",
                "ImagePropertiesFilter",
                "ServerGroupAntiAffinityFilter",
                "ServerGroupAffinityFilter",
            ],
            help="Class names of the filters to run, in order.",
        ),
        cfg.ListOpt("weight_classes", default=[ALL_WEIGHERS], help="Dotted paths of the weighers to run."),
        cfg.IntOpt("host_subset_size", default=1, min=1, help="Pick at random among this many of the best hosts."),
        cfg.BoolOpt("shuffle_best_same_weighed_hosts", default=False, help="Break ties for the best host at random."),
        cfg.StrOpt(
            "image_properties_default_architecture",
            choices=ARCHITECTURES.split(),
            help="The architecture of images that name none.",
        ),
        _multiplier("ram", 1.0, "hosts with more free memory"),
        _multiplier("cpu", 1.0, "hosts with more free shared CPUs"),
        _multiplier("disk", 1.0, "hosts with more free disk"),
        _multiplier("io_ops", -1.0, "hosts with more builds in progress"),
        _multiplier("num_instances", 0.0, "hosts with more servers"),
        _multiplier("hypervisor_version", 1.0, "newer hypervisors"),
        _multiplier("build_failure", 1000000.0, "hosts with fewer failed builds"),
        _multiplier("soft_affinity", 1.0, "hosts with more members of a soft-affinity group", 0.0),
        _multiplier("soft_anti_affinity", 1.0, "hosts with fewer members of a soft-anti-affinity group", 0.0),
    ],
}

# Nova's other options in the groups that we check for misspellings. None changes a decision made one at a time.
WITHOUT_EFFECT = {
    "scheduler": ["discover_hosts_in_cells_interval", "workers"],
    "filter_scheduler": ["track_instance_changes"],
}


def list_opts() -> list[tuple[str, list[cfg.Opt]]]:
    """For oslo-config-generator."""
    return list(OPTIONS.items())
