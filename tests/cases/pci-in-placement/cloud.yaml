# With PCI in Placement an alias picks devices by class and traits, and each device is a numbered group.
hosts:
- {name: plain, vcpus: 16, memory_mb: 65536, disk_gb: 500}
- name: gpus
  vcpus: 8
  memory_mb: 32768
  disk_gb: 500
  traits: [COMPUTE_SOCKET_PCI_NUMA_AFFINITY]
  numa_nodes:
  - {memory_mb: 16384, shared_cpus: 0-7, socket: 0}
  - {memory_mb: 16384, dedicated_cpus: 8-15, socket: 0}
  pci_devices:
  - {vendor_id: 10de, product_id: 20b5, count: 2, numa_node: 0, resource_class: gpu, traits: [big]}
  - {vendor_id: 10de, product_id: 1eb8, count: 2, numa_node: 1, resource_class: gpu}
- name: nics
  vcpus: 8
  memory_mb: 16384
  disk_gb: 500
  pci_devices:
  - {vendor_id: "8086", product_id: 154c, count: 4, device_type: type-VF}
  - {vendor_id: "8086", product_id: 154c, count: 2, device_type: type-VF}
  - {vendor_id: "8086", product_id: "1572", count: 1, device_type: type-PF, live_migratable: true}
flavors:
- {name: big, vcpus: 1, ram: 512, disk: 1, extra_specs: {"pci_passthrough:alias": "big:1"}}
- {name: any-then-big, vcpus: 1, ram: 512, disk: 1, extra_specs: {"pci_passthrough:alias": "gpu:2,big:2"}}
- {name: gpu, vcpus: 1, ram: 512, disk: 1, extra_specs: {"pci_passthrough:alias": "gpu:1"}}
- {name: big-pinned, vcpus: 1, ram: 512, disk: 1, extra_specs: {"pci_passthrough:alias": "big:1", "hw:cpu_policy": dedicated}}
- name: big-socket
  vcpus: 1
  ram: 512
  disk: 1
  extra_specs: {"pci_passthrough:alias": "a100:1", "hw:cpu_policy": dedicated, "hw:pci_numa_affinity_policy": socket}
- {name: vfs, vcpus: 1, ram: 512, disk: 1, extra_specs: {"pci_passthrough:alias": "vf:2"}}
- {name: vfs-isolated, vcpus: 1, ram: 512, disk: 1, extra_specs: {"pci_passthrough:alias": "vf:2", group_policy: isolate}}
- {name: pf-untyped, vcpus: 1, ram: 512, disk: 1, extra_specs: {"pci_passthrough:alias": "untyped:1"}}
- {name: pf, vcpus: 1, ram: 512, disk: 1, extra_specs: {"pci_passthrough:alias": "pf:1"}}
- {name: by-ids, vcpus: 1, ram: 512, disk: 1, extra_specs: {"pci_passthrough:alias": "by-ids:1"}}
