hosts:
- {name: cmp-00, vcpus: 16, memory_mb: 16384, disk_gb: 200, cpu_allocation_ratio: 1.0}
- {name: cmp-01, vcpus: 8, memory_mb: 32768, disk_gb: 400, cpu_allocation_ratio: 2.0, ram_allocation_ratio: 1.5, reserved_host_disk_mb: 10500}
- {name: cmp-02, vcpus: 16, memory_mb: 16384, disk_gb: 400, reserved_host_memory_mb: 4096}
- {name: cmp-03, vcpus: 8, memory_mb: 16384, disk_gb: 120, ram_allocation_ratio: 0.9, hypervisor_version: 6002000, state: down}
- {name: cmp-04, vcpus: 16, memory_mb: 24576, disk_gb: 200}
- {name: cmp-05, vcpus: 12, memory_mb: 16384, disk_gb: 200, hypervisor_version: 9000000}
- {name: cmp-06, vcpus: 16, memory_mb: 24576, disk_gb: 200, hypervisor_version: 9000000}
- {name: cmp-07, vcpus: 8, memory_mb: 24576, disk_gb: 200, cpu_allocation_ratio: 16.0}
aggregates:
- name: az1
  hosts: [cmp-02, cmp-05, cmp-07]
  metadata: {availability_zone: az1}
- name: az2
  hosts: [cmp-00, cmp-01, cmp-04, cmp-06]
  metadata: {availability_zone: az2}
- name: agg0
  hosts: []
  metadata: {ssd: 'True', use: CPU GPU Multi-NIC, tier: bronze}
- name: agg1
  hosts: [cmp-00, cmp-01, cmp-05]
  metadata: {ssd: 'false', use: CPU GPU Multi-NIC}
- name: agg2
  hosts: [cmp-04, cmp-07]
  metadata: {gen: '3', tier: gold}
- name: agg3
  hosts: [cmp-00, cmp-02, cmp-03, cmp-05, cmp-06]
  metadata: {ssd: 'false', gen: '3'}
- name: agg4
  hosts: [cmp-03]
  metadata: {ssd: 'false', gen: '4.5', use: 'db,web', tier: bronze}
flavors:
- {name: f0, vcpus: 1, ram: 1024, disk: 10}
- name: f1
  vcpus: 2
  ram: 8192
  disk: 40
  ephemeral: 30
  extra_specs: {}
- name: f2
  vcpus: 10
  ram: 8192
  disk: 40
  extra_specs: {'aggregate_instance_extra_specs:ssd': <or> true <or> True, 'aggregate_instance_extra_specs:use': CPU, 'quota:cpu_shares': '512'}
- name: f3
  vcpus: 4
  ram: 8192
  disk: 5
  ephemeral: 30
  swap: 2048
  extra_specs: {gen: '!= 2'}
- name: f4
  vcpus: 2
  ram: 8192
  disk: 40
  swap: 512
  extra_specs: {ssd: <or> true <or> True}
- name: f5
  vcpus: 4
  ram: 2048
  disk: 20
  extra_specs: {'aggregate_instance_extra_specs:gen': '!= 2', use: <all-in> CPU GPU}
- name: f6
  vcpus: 1
  ram: 4096
  disk: 20
  ephemeral: 30
  extra_specs: {'aggregate_instance_extra_specs:ssd': <is> true, 'aggregate_instance_extra_specs:use': s!= GPU}
- name: f7
  vcpus: 10
  ram: 8192
  disk: 20
  ephemeral: 30
  extra_specs: {'aggregate_instance_extra_specs:tier': s>= gold}
- name: f8
  vcpus: 1
  ram: 8192
  disk: 5
  extra_specs: {}
- name: f9
  vcpus: 10
  ram: 4096
  disk: 40
  extra_specs: {'aggregate_instance_extra_specs:use': web, tier: s<= gold}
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
- {name: old-0, host: cmp-00, flavor: f0}
- {name: old-1, host: cmp-01, flavor: f0}
- {name: old-2, host: cmp-02, flavor: f0}
- {name: old-3, host: cmp-05, flavor: f0}
- {name: old-4, host: cmp-06, flavor: f0}
