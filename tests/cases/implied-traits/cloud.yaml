# A flavor or image alone can make Nova ask Placement for traits and resources; no option is needed.
hosts:
- {name: bare, vcpus: 64, memory_mb: 262144, disk_gb: 2000}
- name: able
  vcpus: 16
  memory_mb: 16384
  disk_gb: 100
  resources: {MEM_ENCRYPTION_CONTEXT: 1}
  traits:
  - COMPUTE_ADDRESS_SPACE_EMULATED
  - COMPUTE_EPHEMERAL_ENCRYPTION
  - COMPUTE_EPHEMERAL_ENCRYPTION_LUKS
  - COMPUTE_NET_VIRTIO_PACKED
  - COMPUTE_SECURITY_STATELESS_FIRMWARE
  - COMPUTE_SECURITY_TPM_2_0
  - COMPUTE_SECURITY_TPM_SECRET_SECURITY_USER
  - COMPUTE_SECURITY_TPM_TIS
  - COMPUTE_SECURITY_UEFI_SECURE_BOOT
  - COMPUTE_SOCKET_PCI_NUMA_AFFINITY
  - COMPUTE_SOUND_MODEL_VIRTIO
  - HW_CPU_X86_AMD_SEV
flavors:
- {name: s, vcpus: 2, ram: 512, disk: 1}
- {name: packed, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:virtio_packed_ring": "true"}}
- {name: encrypted, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:ephemeral_encryption": "true"}}
- {name: luks, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:ephemeral_encryption": "true", "hw:ephemeral_encryption_format": luks}}
- {name: plain, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:ephemeral_encryption": "true", "hw:ephemeral_encryption_format": plain}}
- {name: sound, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:sound_model": virtio}}
- {name: old-sound, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:sound_model": ich9}}
- {name: tpm, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:tpm_version": "2.0"}}
- {name: old-tpm, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:tpm_version": "1.2"}}
- {name: host-tpm, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:tpm_version": "2.0", "hw:tpm_secret_security": host}}
- {name: secure, vcpus: 2, ram: 512, disk: 1, extra_specs: {"os:secure_boot": required}}
- {name: maybe-secure, vcpus: 2, ram: 512, disk: 1, extra_specs: {"os:secure_boot": optional}}
- {name: address, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:maxphysaddr_mode": emulate}}
- {name: pmem, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:pmem": 4GB}}
- {name: socket, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:pci_numa_affinity_policy": socket}}
images:
- {name: packed, properties: {hw_virtio_packed_ring: "true"}}
- {name: sound, properties: {hw_sound_model: virtio}}
- {name: stateless, properties: {hw_firmware_type: uefi, hw_firmware_stateless: "true"}}
- {name: sev, properties: {hw_firmware_type: uefi, hw_machine_type: q35, hw_mem_encryption: "true"}}
- {name: encrypted, properties: {hw_ephemeral_encryption: "true"}}
