# Placement rejects a query that forbids a trait which it has never heard of, so no host is found.
hosts:
- {name: large, vcpus: 16, memory_mb: 65536, disk_gb: 500, traits: [CUSTOM_HELD]}
- name: small
  vcpus: 8
  memory_mb: 16384
  disk_gb: 100
  providers: [{name: card, resources: {VGPU: 1}, traits: [CUSTOM_CARD]}]
  pci_devices: [{vendor_id: 10de, product_id: 20b5, traits: [fast]}]
traits: [CUSTOM_DEFINED]
flavors:
- {name: s, vcpus: 2, ram: 512, disk: 1}
- {name: undefined, vcpus: 2, ram: 512, disk: 1, extra_specs: {"trait:CUSTOM_NOWHERE": forbidden}}
- {name: defined, vcpus: 2, ram: 512, disk: 1, extra_specs: {"trait:CUSTOM_DEFINED": forbidden}}
- {name: on-a-child, vcpus: 2, ram: 512, disk: 1, extra_specs: {"trait:CUSTOM_CARD": forbidden}}
- {name: on-a-device, vcpus: 2, ram: 512, disk: 1, extra_specs: {"trait:CUSTOM_FAST": forbidden}}
- {name: held, vcpus: 2, ram: 512, disk: 1, extra_specs: {"trait:CUSTOM_HELD": forbidden}}
- {name: standard, vcpus: 2, ram: 512, disk: 1, extra_specs: {"trait:HW_CPU_X86_AVX2": forbidden}}
- {name: misspelt, vcpus: 2, ram: 512, disk: 1, extra_specs: {"trait:HW_CPU_AVX2": forbidden}}
- {name: required, vcpus: 2, ram: 512, disk: 1, extra_specs: {"trait:CUSTOM_NOWHERE": required}}
- {name: no-class, vcpus: 2, ram: 512, disk: 1, extra_specs: {"resources:CUSTOM_NOWHERE": "1"}}
- {name: zero-of-no-class, vcpus: 2, ram: 512, disk: 1, extra_specs: {"resources:CUSTOM_NOWHERE": "0"}}
- {name: bad-value, vcpus: 2, ram: 512, disk: 1, extra_specs: {"trait:CUSTOM_NOWHERE": preferred}}
images:
- {name: held, properties: {"trait:CUSTOM_HELD": required}}
