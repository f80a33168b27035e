"""NUMA nodes, pinned CPUs, huge pages and PCI devices, as immutable values, so that fitting can be cached."""
