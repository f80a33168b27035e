hosts:
- name: cmp-00
  vcpus: 8
  memory_mb: 32768
  disk_gb: 1000
  numa_nodes:
  - memory_mb: 16384
    threads: 2
    shared_cpus: 0-3
    dedicated_cpus: 4-11
    hugepages: {'2048': 4096}
  - memory_mb: 16384
    threads: 2
    shared_cpus: 12-15
    dedicated_cpus: 16-23
    hugepages: {'2048': 4096}
  pci_devices:
  - {vendor_id: 10de, product_id: 20b5, count: 1, numa_node: 1}
  traits: [HW_CPU_HYPERTHREADING]
- name: cmp-01
  vcpus: 4
  memory_mb: 32768
  disk_gb: 1000
  numa_nodes:
  - memory_mb: 16384
    threads: 1
    shared_cpus: 0-1
    dedicated_cpus: 2-11
    hugepages: {'2048': 2048, '1048576': 4}
  - memory_mb: 16384
    threads: 1
    shared_cpus: 12-13
    dedicated_cpus: 14-23
    hugepages: {'2048': 2048, '1048576': 4}
  pci_devices: []
  traits: []
- name: cmp-02
  vcpus: 4
  memory_mb: 32768
  disk_gb: 1000
  numa_nodes:
  - memory_mb: 16384
    threads: 2
    shared_cpus: 0-1
    dedicated_cpus: 2-11
    hugepages: {'2048': 2048, '1048576': 4}
  - memory_mb: 16384
    threads: 2
    shared_cpus: 12-13
    dedicated_cpus: 14-23
    hugepages: {'2048': 2048, '1048576': 4}
  pci_devices:
  - {vendor_id: 10de, product_id: 20b5, count: 4, numa_node: 1}
  traits: [HW_CPU_HYPERTHREADING]
- name: cmp-03
  vcpus: 24
  memory_mb: 32768
  disk_gb: 1000
  numa_nodes:
  - memory_mb: 16384
    threads: 2
    shared_cpus: 0-11
    hugepages: {'1048576': 8}
  - memory_mb: 16384
    threads: 2
    shared_cpus: 12-23
    hugepages: {'1048576': 8}
  pci_devices:
  - {vendor_id: 10de, product_id: 20b5, count: 2, numa_node: 1}
  - {vendor_id: '8086', product_id: '1572', count: 4, numa_node: 0}
  traits: [HW_CPU_HYPERTHREADING]
- {name: cmp-04, vcpus: 16, memory_mb: 32768, disk_gb: 1000}
- name: cmp-05
  vcpus: 8
  memory_mb: 32768
  disk_gb: 1000
  numa_nodes:
  - memory_mb: 16384
    threads: 1
    shared_cpus: 0-3
    dedicated_cpus: 4-11
    hugepages: {'1048576': 8}
  - memory_mb: 16384
    threads: 1
    shared_cpus: 12-15
    dedicated_cpus: 16-23
    hugepages: {'1048576': 8}
  pci_devices:
  - {vendor_id: 10de, product_id: 20b5, count: 2, numa_node: 1}
  - {vendor_id: '8086', product_id: '1572', count: 2, numa_node: 0}
  - {vendor_id: '8086', product_id: '1572', count: 1, numa_node: 1}
  traits: []
- name: cmp-06
  vcpus: 4
  memory_mb: 16384
  disk_gb: 1000
  numa_nodes:
  - memory_mb: 16384
    threads: 1
    shared_cpus: 0-3
    dedicated_cpus: 4-11
    hugepages: {'1048576': 8}
  pci_devices: []
  traits: []
aggregates:
- name: az1
  hosts: [cmp-03, cmp-05, cmp-06]
  metadata: {availability_zone: az1}
- name: az2
  hosts: [cmp-00, cmp-01, cmp-02, cmp-04]
  metadata: {availability_zone: az2}
- name: agg0
  hosts: [cmp-00, cmp-01, cmp-02, cmp-03]
  metadata: {ssd: 'true', tier: bronze}
- name: agg1
  hosts: [cmp-02, cmp-06]
  metadata: {ssd: 'true', gen: '3'}
- name: agg2
  hosts: [cmp-00, cmp-01, cmp-05]
  metadata: {ssd: 'True', use: CPU GPU Multi-NIC, tier: bronze}
- name: agg3
  hosts: [cmp-00]
  metadata: {ssd: 'false', gen: '3, 10'}
- name: agg4
  hosts: [cmp-01, cmp-06]
  metadata: {ssd: 'false', use: GPU}
flavors:
- {name: f0, vcpus: 1, ram: 1024, disk: 10}
- name: f1
  vcpus: 2
  ram: 4096
  disk: 10
  extra_specs: {'hw:numa_nodes': '1'}
- name: f2
  vcpus: 2
  ram: 6144
  disk: 10
  extra_specs: {'pci_passthrough:alias': 'a100:1'}
- name: f3
  vcpus: 4
  ram: 2048
  disk: 10
  extra_specs: {'pci_passthrough:alias': 'a100:1'}
- name: f4
  vcpus: 4
  ram: 2048
  disk: 10
  extra_specs: {'hw:mem_page_size': large}
- name: f5
  vcpus: 6
  ram: 6144
  disk: 10
  extra_specs: {'hw:mem_page_size': large}
- name: f6
  vcpus: 2
  ram: 2048
  disk: 10
  extra_specs: {'pci_passthrough:alias': 'a100:1', 'hw:cpu_policy': dedicated}
- name: f7
  vcpus: 4
  ram: 2048
  disk: 10
  extra_specs: {'hw:numa_nodes': '2'}
- name: f8
  vcpus: 6
  ram: 6144
  disk: 10
  extra_specs: {'hw:numa_nodes': '2'}
- name: f9
  vcpus: 2
  ram: 2048
  disk: 10
  extra_specs: {'hw:cpu_policy': dedicated, 'hw:numa_nodes': '2'}
images:
- name: plain
  properties: {}
server_groups:
- {name: affinity, policy: affinity}
- {name: anti-affinity, policy: anti-affinity}
- {name: soft-affinity, policy: soft-affinity}
- {name: soft-anti-affinity, policy: soft-anti-affinity}
- name: pairs
  policy: anti-affinity
  rules: {max_server_per_host: 2}
servers:
- {name: old-0, host: cmp-01, flavor: f0}
- {name: old-1, host: cmp-04, flavor: f0}
