# A provider may hand a class out only between min_unit and max_unit, and in steps.
hosts:
- {name: cluster, vcpus: 128, memory_mb: 524288, disk_gb: 900, units: {VCPU: {max_unit: 16}, MEMORY_MB: {step_size: 1024}}}
- {name: generous, vcpus: 8, memory_mb: 65536, disk_gb: 500, units: {VCPU: {max_unit: 24}}}
- name: cards
  vcpus: 4
  memory_mb: 8192
  disk_gb: 100
  resources: {CUSTOM_LANES: {total: 16, min_unit: 4, step_size: 2}}
  providers:
  - {name: pairs, resources: {VGPU: {total: 8, step_size: 2, max_unit: 4}}}
  - {name: single, resources: {VGPU: {total: 2, max_unit: 1}}}
flavors:
- {name: at-max, vcpus: 16, ram: 4096, disk: 1}
- {name: over-total, vcpus: 20, ram: 4096, disk: 1}
- {name: over-all, vcpus: 25, ram: 4096, disk: 1}
- {name: odd-ram, vcpus: 1, ram: 1500, disk: 1}
- {name: lanes-2, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources:CUSTOM_LANES": "2"}}
- {name: lanes-5, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources:CUSTOM_LANES": "5"}}
- {name: lanes-6, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources:CUSTOM_LANES": "6"}}
- {name: gpu-1, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources:VGPU": "1"}}
- {name: gpu-3, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources:VGPU": "3"}}
- {name: gpu-4, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources:VGPU": "4"}}
- {name: gpu-6, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources:VGPU": "6"}}
