hosts:
- {name: cmp-00, vcpus: 8, memory_mb: 16384, disk_gb: 200, ram_allocation_ratio: 1.5, disk_allocation_ratio: 1.3, reserved_host_cpus: 2}
- {name: cmp-01, vcpus: 16, memory_mb: 24576, disk_gb: 120, cpu_allocation_ratio: 16.0, ram_allocation_ratio: 1.5, disk_allocation_ratio: 1.3,
  reserved_host_cpus: 2}
- {name: cmp-02, vcpus: 8, memory_mb: 24576, disk_gb: 200, reserved_host_cpus: 2}
- {name: cmp-03, vcpus: 8, memory_mb: 24576, disk_gb: 200, hypervisor_version: 6002000}
- {name: cmp-04, vcpus: 8, memory_mb: 16384, disk_gb: 120, disk_allocation_ratio: 1.3, hypervisor_version: 9000000}
- {name: cmp-05, vcpus: 8, memory_mb: 16384, disk_gb: 200, ram_allocation_ratio: 0.9}
- {name: cmp-06, vcpus: 16, memory_mb: 16384, disk_gb: 200}
aggregates:
- name: az1
  hosts: [cmp-02, cmp-04]
  metadata: {availability_zone: az1}
- name: az2
  hosts: [cmp-01, cmp-03, cmp-05]
  metadata: {availability_zone: az2}
- name: agg0
  hosts: [cmp-05, cmp-06]
  metadata: {ssd: 'True', gen: '2', tier: silver}
- name: agg1
  hosts: [cmp-00, cmp-01, cmp-03, cmp-05]
  metadata: {ssd: 'true', use: GPU, tier: bronze}
- name: agg2
  hosts: [cmp-01, cmp-06]
  metadata: {ssd: 'True', tier: gold}
- name: agg3
  hosts: [cmp-01, cmp-02, cmp-03, cmp-04, cmp-06]
  metadata: {ssd: 'false', use: CPU GPU Multi-NIC}
- name: agg4
  hosts: [cmp-03, cmp-04]
  metadata: {ssd: 'True', use: 'db,web'}
flavors:
- {name: f0, vcpus: 1, ram: 1024, disk: 10}
- name: f1
  vcpus: 4
  ram: 4096
  disk: 40
  ephemeral: 30
  extra_specs: {'aggregate_instance_extra_specs:ssd': 'true'}
- name: f2
  vcpus: 2
  ram: 512
  disk: 20
  ephemeral: 30
  extra_specs: {'aggregate_instance_extra_specs:gen': '>= 4', 'quota:cpu_shares': '512'}
- name: f3
  vcpus: 2
  ram: 512
  disk: 5
  extra_specs: {}
- name: f4
  vcpus: 4
  ram: 2048
  disk: 40
  extra_specs: {'quota:cpu_shares': '512'}
- name: f5
  vcpus: 10
  ram: 8192
  disk: 40
  extra_specs: {'aggregate_instance_extra_specs:use': <in> NIC CPU}
- name: f6
  vcpus: 4
  ram: 4096
  disk: 40
  ephemeral: 30
  extra_specs: {'aggregate_instance_extra_specs:gen': '3'}
- name: f7
  vcpus: 1
  ram: 512
  disk: 20
  ephemeral: 30
  extra_specs: {}
- name: f8
  vcpus: 4
  ram: 512
  disk: 5
  swap: 2048
  extra_specs: {'quota:cpu_shares': '512'}
- name: f9
  vcpus: 4
  ram: 2048
  disk: 5
  swap: 512
  extra_specs: {}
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
- {name: old-2, host: cmp-03, flavor: f0}
