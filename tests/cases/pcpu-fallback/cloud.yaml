# Nova also asks for VCPU in place of PCPU, and without NUMATopologyFilter nothing stops the hosts that this finds.
hosts:
- {name: no-numa, vcpus: 4, memory_mb: 65536, disk_gb: 500, cpu_allocation_ratio: 1.0}
- {name: floating, vcpus: 8, memory_mb: 32768, disk_gb: 200, numa_nodes: [{memory_mb: 32768, shared_cpus: 0-7}]}
- {name: pinning, vcpus: 4, memory_mb: 16384, disk_gb: 100, numa_nodes: [{memory_mb: 16384, shared_cpus: 0-3, dedicated_cpus: 4-9}]}
flavors:
- {name: pinned, vcpus: 2, ram: 1024, disk: 1, extra_specs: {"hw:cpu_policy": dedicated}}
- {name: pcpu, vcpus: 2, ram: 1024, disk: 1, extra_specs: {"resources:PCPU": "2"}}
- {name: mixed, vcpus: 2, ram: 1024, disk: 1, extra_specs: {"hw:cpu_policy": mixed, "hw:cpu_dedicated_mask": "0"}}
- {name: threads, vcpus: 2, ram: 1024, disk: 1, extra_specs: {"hw:cpu_policy": dedicated, "hw:cpu_thread_policy": require}}
