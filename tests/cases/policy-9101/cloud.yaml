hosts:
- name: cmp-00
  vcpus: 12
  memory_mb: 49152
  disk_gb: 800
  disk_allocation_ratio: 1.3
  reserved_host_memory_mb: 4096
  host_ip: 192.0.2.129
  traits: [HW_CPU_X86_AVX2, COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: AMD
    features: [aes, avx2, sse4.2]
  failed_builds: 1
  supported_instances:
  - [aarch64, kvm, hvm]
  metrics: {cpu.frequency: 3400}
- name: cmp-01
  vcpus: 8
  memory_mb: 49152
  disk_gb: 400
  host_ip: 192.0.2.130
  traits: [STORAGE_DISK_SSD, COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_IMAGE_TYPE_RAW, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: AMD
    features: [avx2, sse4.2]
  metrics: {cpu.frequency: 2000}
- name: cmp-02
  vcpus: 8
  memory_mb: 49152
  disk_gb: 400
  host_ip: 192.0.2.131
  traits: [HW_CPU_X86_AVX2, CUSTOM_LICENSED, STORAGE_DISK_SSD, COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: AMD
    features: [avx2]
  metrics: {cpu.frequency: 2000}
- name: cmp-03
  vcpus: 12
  memory_mb: 65536
  disk_gb: 600
  host_ip: 192.0.2.132
  traits: [HW_CPU_X86_AVX2, STORAGE_DISK_SSD, COMPUTE_IMAGE_TYPE_RAW, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: Intel
    features: [sse4.2]
  metrics: {cpu.frequency: 3400}
- name: cmp-04
  vcpus: 16
  memory_mb: 65536
  disk_gb: 400
  host_ip: 192.0.2.133
  traits: [HW_CPU_X86_AVX2, CUSTOM_LICENSED, COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_IMAGE_TYPE_RAW, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: Intel
    features: [aes, avx2, sse4.2]
  failed_builds: 3
  metrics: {cpu.frequency: 3400}
- name: cmp-05
  vcpus: 8
  memory_mb: 32768
  disk_gb: 800
  reserved_host_cpus: 2
  hypervisor_version: 6002000
  host_ip: 192.0.2.134
  traits: [COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_IMAGE_TYPE_RAW, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: AMD
    features: [aes, avx2, sse4.2]
  resources: {VGPU: 4}
- name: cmp-06
  vcpus: 12
  memory_mb: 32768
  disk_gb: 600
  reserved_host_cpus: 2
  reserved_host_disk_mb: 10500
  host_ip: 192.0.2.7
  traits: [CUSTOM_LICENSED, STORAGE_DISK_SSD, COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_IMAGE_TYPE_RAW]
  cpu_info:
    vendor: Intel
    features: [aes, avx2, sse4.2]
  metrics: {cpu.frequency: 2000}
- name: cmp-07
  vcpus: 8
  memory_mb: 65536
  disk_gb: 400
  host_ip: 192.0.2.136
  traits: [CUSTOM_LICENSED, COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_IMAGE_TYPE_RAW, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: AMD
    features: [avx2]
  metrics: {cpu.frequency: 2000}
- name: cmp-08
  vcpus: 8
  memory_mb: 32768
  disk_gb: 400
  ram_allocation_ratio: 1.5
  host_ip: 192.0.2.9
  traits: [CUSTOM_LICENSED, COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_IMAGE_TYPE_RAW, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: Intel
    features: [aes, avx2]
  resources: {VGPU: 4}
  metrics: {cpu.frequency: 2000}
- name: cmp-09
  vcpus: 8
  memory_mb: 65536
  disk_gb: 800
  disk_allocation_ratio: 1.3
  host_ip: 192.0.2.10
  traits: [HW_CPU_X86_AVX2, STORAGE_DISK_SSD, COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_IMAGE_TYPE_RAW]
  cpu_info:
    vendor: Intel
    features: [avx2]
  metrics: {cpu.frequency: 2600}
- name: cmp-10
  vcpus: 8
  memory_mb: 49152
  disk_gb: 800
  host_ip: 192.0.2.139
  traits: [HW_CPU_X86_AVX2, COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_IMAGE_TYPE_RAW, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: AMD
    features: [aes, sse4.2]
  metrics: {cpu.frequency: 3400}
- name: cmp-11
  vcpus: 16
  memory_mb: 32768
  disk_gb: 600
  host_ip: 192.0.2.140
  traits: [COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_IMAGE_TYPE_RAW, COMPUTE_STORAGE_BUS_SCSI]
  cpu_info:
    vendor: Intel
    features: [aes, avx2, sse4.2]
  metrics: {cpu.frequency: 2000}
aggregates:
- name: az1
  hosts: [cmp-04, cmp-05]
  metadata: {availability_zone: az1}
- name: az2
  hosts: [cmp-00, cmp-01, cmp-02, cmp-03, cmp-07, cmp-08, cmp-09]
  metadata: {availability_zone: az2}
- name: agg0
  hosts: [cmp-01, cmp-04, cmp-06, cmp-07, cmp-09, cmp-11]
  metadata: {ssd: 'True', tier: gold, os_distro: windows}
- name: agg1
  hosts: [cmp-05, cmp-06, cmp-08, cmp-10, cmp-11]
  metadata: {tier: silver, os_distro: windows}
- name: agg2
  hosts: [cmp-03, cmp-04, cmp-07, cmp-11]
  metadata: {ssd: 'True', gen: '3', tier: bronze, ram_weight_multiplier: '4'}
- name: agg3
  hosts: [cmp-05, cmp-06, cmp-07, cmp-11]
  metadata: {ssd: 'true', ram_weight_multiplier: '4', cpu_weight_multiplier: '0', 'trait:CUSTOM_LICENSED': required}
- name: agg4
  hosts: [cmp-01, cmp-04, cmp-05, cmp-06, cmp-08]
  metadata: {ssd: 'false', gen: '2', tier: bronze, 'trait:CUSTOM_LICENSED': required}
flavors:
- {name: f0, vcpus: 1, ram: 1024, disk: 10}
- name: f1
  vcpus: 4
  ram: 2048
  disk: 40
  extra_specs: {}
- name: f2
  vcpus: 1
  ram: 8192
  disk: 20
  swap: 2048
  extra_specs: {}
- name: f3
  vcpus: 1
  ram: 8192
  disk: 5
  extra_specs: {}
- name: f4
  vcpus: 2
  ram: 512
  disk: 5
  ephemeral: 30
  extra_specs: {'trait:CUSTOM_LICENSED': required, 'trait:STORAGE_DISK_SSD': required, 'resources1:VGPU': '1'}
- name: f5
  vcpus: 2
  ram: 8192
  disk: 20
  extra_specs: {'resources1:VGPU': '1'}
- name: f6
  vcpus: 10
  ram: 2048
  disk: 5
  extra_specs: {}
- name: f7
  vcpus: 4
  ram: 2048
  disk: 20
  ephemeral: 30
  swap: 512
  extra_specs: {'trait:STORAGE_DISK_SSD': forbidden}
- name: f8
  vcpus: 1
  ram: 8192
  disk: 40
  extra_specs: {'capabilities:hypervisor_version': '>= 8000000', 'resources1:VGPU': '1'}
- name: f9
  vcpus: 1
  ram: 8192
  disk: 20
  ephemeral: 30
  extra_specs: {}
images:
- name: img0
  id: 7adbfcec-7d31-432a-b7be-0b989ef62d4a
  disk_format: raw
  properties: {}
- name: img1
  id: 6f682fee-ce64-4ec3-ae77-bf5357a60e68
  disk_format: raw
  properties: {'trait:CUSTOM_LICENSED': required}
- name: img2
  id: b6777309-6cdf-4fd9-a29f-57b750d5c559
  disk_format: qcow2
  properties: {img_hv_type: qemu, hw_disk_bus: scsi}
- name: img3
  id: 57626ab2-1522-49f1-99e8-ed5f18f36377
  disk_format: qcow2
  properties: {}
- name: img4
  id: aa3492e6-ccbc-40b4-a4c1-8730ccd6115e
  disk_format: qcow2
  properties: {hw_architecture: x86_64, 'trait:CUSTOM_LICENSED': required}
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
- {name: old-1, host: cmp-02, flavor: f0}
- {name: old-2, host: cmp-08, flavor: f0}
- {name: old-3, host: cmp-10, flavor: f0}
