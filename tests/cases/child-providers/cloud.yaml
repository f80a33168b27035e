# A numbered group comes whole from one provider, with that provider's traits; several groups need a group_policy.
hosts:
- {name: plain, vcpus: 16, memory_mb: 65536, disk_gb: 500, traits: [CUSTOM_T4]}
- name: one-card
  vcpus: 16
  memory_mb: 49152
  disk_gb: 500
  providers:
  - {name: card, resources: {VGPU: 8}, traits: [CUSTOM_T4]}
- name: two-cards
  vcpus: 16
  memory_mb: 32768
  disk_gb: 500
  traits: [HW_CPU_X86_AVX2]
  providers:
  - {name: card0, resources: {VGPU: 2}, traits: [CUSTOM_A10]}
  - {name: card1, resources: {VGPU: 2}, traits: [CUSTOM_L4]}
  - {name: fpga, resources: {CUSTOM_FPGA: {total: 2, reserved: 1, allocation_ratio: 3.0}}}
aggregates:
- {name: east, hosts: [plain, one-card, two-cards], metadata: {availability_zone: east}}
flavors:
- {name: vgpu, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources:VGPU": "1"}}
- {name: three, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources:VGPU": "3", "trait:HW_CPU_X86_AVX2": required}}
- {name: a10, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources:VGPU": "1", "trait:CUSTOM_A10": required}}
- {name: a10-unused, vcpus: 1, ram: 512, disk: 1, extra_specs: {"trait:CUSTOM_A10": required}}
- {name: not-t4, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources:VGPU": "1", "trait:CUSTOM_T4": forbidden}}
- {name: l4, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources_gpu:VGPU": "1", "trait_gpu:CUSTOM_L4": required}}
- {name: root-trait, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources1:VGPU": "1", "trait1:HW_CPU_X86_AVX2": required}}
- {name: child-trait, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources1:VGPU": "1", "trait:CUSTOM_T4": required}}
- {name: trait-only, vcpus: 1, ram: 512, disk: 1, extra_specs: {"trait1:CUSTOM_T4": required}}
- {name: split, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources1:VGPU": "1", "resources1:CUSTOM_FPGA": "1"}}
- {name: no-policy, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources1:VGPU": "1", "resources2:VGPU": "1"}}
- {name: none, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources1:VGPU": "1", "resources2:VGPU": "1", group_policy: none}}
- {name: isolate, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources1:VGPU": "1", "resources2:VGPU": "1", group_policy: isolate}}
- {name: over-total, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources1:CUSTOM_FPGA": "2", "resources:CUSTOM_FPGA": "1"}}
- {name: fpga, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources:CUSTOM_FPGA": "1"}}
- {name: all-numbered, vcpus: 1, ram: 512, disk: 0, extra_specs: {"resources1:VCPU": "1", "resources1:MEMORY_MB": "512"}}
