hosts:
- name: cmp-00
  vcpus: 12
  memory_mb: 32768
  disk_gb: 800
  cpu_allocation_ratio: 16.0
  host_ip: 192.0.2.129
  traits: [COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_IMAGE_TYPE_RAW, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: AMD
    features: [aes, avx2, sse4.2]
  resources: {CUSTOM_FPGA: 2}
  metrics: {cpu.frequency: 2600}
- name: cmp-01
  vcpus: 8
  memory_mb: 49152
  disk_gb: 400
  cpu_allocation_ratio: 1.0
  reserved_host_disk_mb: 10500
  state: down
  host_ip: 192.0.2.2
  traits: [STORAGE_DISK_SSD, COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_IMAGE_TYPE_RAW, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: AMD
    features: [aes, avx2, sse4.2]
  resources: {VGPU: 4}
  metrics: {cpu.frequency: 2600}
- name: cmp-02
  vcpus: 16
  memory_mb: 49152
  disk_gb: 400
  reserved_host_memory_mb: 4096
  reserved_host_cpus: 2
  host_ip: 192.0.2.131
  traits: [CUSTOM_LICENSED, STORAGE_DISK_SSD, COMPUTE_IMAGE_TYPE_RAW, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: AMD
    features: [avx2]
  resources: {VGPU: 4}
  metrics: {cpu.frequency: 2600}
- name: cmp-03
  vcpus: 12
  memory_mb: 32768
  disk_gb: 800
  disk_allocation_ratio: 1.3
  reserved_host_disk_mb: 10500
  hypervisor_version: 6002000
  host_ip: 192.0.2.132
  traits: [HW_CPU_X86_AVX2, CUSTOM_LICENSED, STORAGE_DISK_SSD, COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: AMD
    features: [aes, avx2]
  resources: {VGPU: 4}
  metrics: {cpu.frequency: 2600}
- name: cmp-04
  vcpus: 8
  memory_mb: 65536
  disk_gb: 400
  disk_allocation_ratio: 1.3
  reserved_host_cpus: 2
  host_ip: 192.0.2.5
  traits: [HW_CPU_X86_AVX2, CUSTOM_LICENSED, COMPUTE_IMAGE_TYPE_RAW, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: Intel
    features: [sse4.2]
  failed_builds: 1
  metrics: {cpu.frequency: 2000}
- name: cmp-05
  vcpus: 16
  memory_mb: 32768
  disk_gb: 400
  reserved_host_disk_mb: 10500
  hypervisor_version: 9000000
  host_ip: 192.0.2.6
  traits: [CUSTOM_LICENSED, COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_IMAGE_TYPE_RAW, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: Intel
    features: [aes, avx2, sse4.2]
  metrics: {cpu.frequency: 2000}
- name: cmp-06
  vcpus: 8
  memory_mb: 32768
  disk_gb: 400
  cpu_allocation_ratio: 2.0
  disk_allocation_ratio: 1.3
  status: disabled
  host_ip: 192.0.2.135
  traits: [STORAGE_DISK_SSD, COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_IMAGE_TYPE_RAW, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: Intel
    features: [aes, sse4.2]
  resources: {VGPU: 4}
  metrics: {cpu.frequency: 3400}
aggregates:
- name: az1
  hosts: [cmp-00, cmp-02, cmp-03, cmp-04]
  metadata: {availability_zone: az1}
- name: az2
  hosts: [cmp-01, cmp-05, cmp-06]
  metadata: {availability_zone: az2}
- name: agg0
  hosts: [cmp-01, cmp-02, cmp-04]
  metadata: {}
- name: agg1
  hosts: [cmp-03, cmp-05]
  metadata: {gen: '3, 10', instance_type: 'f0,f1,f2,f3,f4', 'trait:CUSTOM_LICENSED': required}
- name: agg2
  hosts: [cmp-00, cmp-01, cmp-02, cmp-05]
  metadata: {ssd: 'true', tier: silver, os_distro: windows}
- name: agg3
  hosts: [cmp-05]
  metadata: {ssd: 'true', use: 'db,web', filter_tenant_id: blue}
- name: agg4
  hosts: [cmp-04]
  metadata: {gen: '3, 10', tier: gold, instance_type: 'f5, f6'}
flavors:
- {name: f0, vcpus: 1, ram: 1024, disk: 10}
- name: f1
  vcpus: 2
  ram: 2048
  disk: 5
  ephemeral: 30
  extra_specs: {'trait:CUSTOM_LICENSED': forbidden}
- name: f2
  vcpus: 2
  ram: 4096
  disk: 40
  swap: 2048
  extra_specs: {'trait:HW_CPU_X86_AVX2': forbidden}
- name: f3
  vcpus: 4
  ram: 2048
  disk: 20
  ephemeral: 30
  extra_specs: {'aggregate_instance_extra_specs:use': web, 'capabilities:free_ram_mb': = 12000, 'resources:VGPU': '2', 'resources:DISK_GB': '0'}
- name: f4
  vcpus: 2
  ram: 2048
  disk: 20
  extra_specs: {'capabilities:free_ram_mb': = 12000}
- name: f5
  vcpus: 4
  ram: 4096
  disk: 40
  swap: 512
  extra_specs: {}
- name: f6
  vcpus: 4
  ram: 2048
  disk: 5
  ephemeral: 30
  swap: 512
  extra_specs: {'resources1:VGPU': '1'}
- name: f7
  vcpus: 4
  ram: 4096
  disk: 40
  extra_specs: {}
- name: f8
  vcpus: 1
  ram: 2048
  disk: 20
  extra_specs: {}
- name: f9
  vcpus: 1
  ram: 4096
  disk: 5
  extra_specs: {}
images:
- name: img0
  id: 5bf5df69-a9a4-4b42-9ea8-fa9bffa9df33
  disk_format: raw
  properties: {}
- name: img1
  id: bb2d9875-9e5d-4bdf-b0fb-60d972fa462e
  disk_format: raw
  properties: {}
- name: img2
  id: 9ccc2e55-ef77-4e47-befe-50b1ffc62634
  disk_format: qcow2
  properties: {img_hv_type: qemu}
- name: img3
  id: 2cb89b51-0934-4483-bd57-a8279876c8a5
  disk_format: qcow2
  properties: {}
- name: img4
  id: 3b1c5935-a634-4eb7-ad98-e21597716479
  disk_format: raw
  properties: {}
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
servers: []
