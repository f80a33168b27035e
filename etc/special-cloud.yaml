# A cloud with hosts that are not for everyone: GPUs, pinned CPUs, and one project's own. It goes with special.conf.
hosts:
  - {name: "cmp-[1-2]", vcpus: 32, memory_mb: 131072, disk_gb: 1000}
  - {name: bank-1, vcpus: 32, memory_mb: 262144, disk_gb: 1000}
  - name: gpu-1
    vcpus: 8
    memory_mb: 131072
    disk_gb: 2000
    traits: [CUSTOM_GPU]
    numa_nodes:
      - {memory_mb: 65536, shared_cpus: 0-3, dedicated_cpus: 4-15}
      - {memory_mb: 65536, shared_cpus: 16-19, dedicated_cpus: 20-31}
    pci_devices:
      - {vendor_id: 10de, product_id: 20b5, count: 2, numa_node: 0}

aggregates:
  # Only flavors and images that require the trait may use these hosts.
  - name: gpu
    hosts: [gpu-1]
    metadata: {"trait:CUSTOM_GPU": required}
  # Only this project may use these.
  - name: bank
    hosts: [bank-1]
    metadata: {filter_tenant_id: bank}

flavors:
  - {name: m1.small, vcpus: 1, ram: 2048, disk: 20}
  - name: gpu.pinned
    vcpus: 8
    ram: 16384
    disk: 100
    extra_specs:
      "trait:CUSTOM_GPU": required
      "pci_passthrough:alias": "a100:1"
      "hw:cpu_policy": dedicated
