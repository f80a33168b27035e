# With the compute's own check off, forced hosts and alternates can break a group's policy.
hosts:
- {name: no-pages, vcpus: 8, memory_mb: 65536, disk_gb: 500, numa_nodes: [{memory_mb: 65536, shared_cpus: 0-7}]}
- {name: no-pages-2, vcpus: 8, memory_mb: 49152, disk_gb: 500, numa_nodes: [{memory_mb: 49152, shared_cpus: 0-7}]}
- {name: pages, vcpus: 8, memory_mb: 16384, disk_gb: 100, numa_nodes: [{memory_mb: 16384, shared_cpus: 0-7, hugepages: {2048: 4096}}]}
- {name: pages-2, vcpus: 8, memory_mb: 12288, disk_gb: 100, numa_nodes: [{memory_mb: 12288, shared_cpus: 0-7, hugepages: {2048: 4096}}]}
flavors:
- {name: s, vcpus: 1, ram: 512, disk: 1}
- {name: huge, vcpus: 1, ram: 512, disk: 1, extra_specs: {"hw:mem_page_size": large}}
server_groups:
- {name: apart, policy: anti-affinity}
- {name: retried, policy: anti-affinity}
- {name: pairs, policy: anti-affinity, rules: {max_server_per_host: 2}}
- {name: together, policy: affinity}
- {name: together-retried, policy: affinity}
