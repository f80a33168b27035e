hosts:
- {name: h1, vcpus: 32, memory_mb: 65536, disk_gb: 1000, host_ip: 10.0.1.1, traits: [COMPUTE_IMAGE_TYPE_QCOW2], cpu_info: {arch: x86_64, features: [aes, avx], topology: {cores: 8}}}
- {name: h2, vcpus: 32, memory_mb: 65536, disk_gb: 1000, host_ip: 10.0.2.1, hypervisor_version: 9000000, traits: [COMPUTE_IMAGE_TYPE_QCOW2, COMPUTE_IMAGE_TYPE_RAW]}
- {name: h3, vcpus: 64, memory_mb: 165536, disk_gb: 1000, host_ip: 10.0.3.1, traits: [COMPUTE_IMAGE_TYPE_QCOW2]}
aggregates:
- {name: t, hosts: [h1,h2,h3], metadata: {availability_zone: az1}}
- {name: n, hosts: [h2], metadata: {traits_required: x, hw_numa_cpus: "0", architecture: aarch64}}
flavors:
- {name: s, vcpus: 1, ram: 512, disk: 1}
- {name: c1, vcpus: 1, ram: 512, disk: 1, extra_specs: {"capabilities:service:disabled": "False"}}
- {name: c2, vcpus: 1, ram: 512, disk: 1, extra_specs: {"capabilities:service:host": "h1"}}
- {name: c3, vcpus: 1, ram: 512, disk: 1, extra_specs: {"capabilities:host_ip": "10.0.1.1"}}
- {name: c4, vcpus: 1, ram: 512, disk: 1, extra_specs: {"capabilities:cpu_allocation_ratio": "4.0"}}
- {name: c5, vcpus: 1, ram: 512, disk: 1, extra_specs: {"capabilities:cpu_info:topology": "<in> cores"}}
- {name: c6, vcpus: 1, ram: 512, disk: 1, extra_specs: {"capabilities:cpu_info": "<in> avx"}}
- {name: c7, vcpus: 1, ram: 512, disk: 1, extra_specs: {"capabilities:num_io_ops": "== 0"}}
- {name: c8, vcpus: 1, ram: 512, disk: 1, extra_specs: {"capabilities:hypervisor_version": ">= 9000000"}}
- {name: c9, vcpus: 1, ram: 512, disk: 1, extra_specs: {"capabilities:disk_mb_used": "<= 1024"}}
images:
- {name: raw, disk_format: raw}
- {name: tr, properties: {"trait:COMPUTE_NODE": required}}
- {name: v, properties: {hw_architecture: x86_64, img_hv_requested_version: ">=9"}}
- {name: v2, properties: {hypervisor_type: qemu, hypervisor_version_requires: "<9.0.0"}}
- {name: v3, properties: {hypervisor_type: qemu, img_hv_requested_version: "~=8.2"}}
server_groups:
- {name: g, policy: anti-affinity}
- {name: af, policy: affinity}
