# The API refuses specs that contradict each other or the image, though a host has room.
hosts:
- {name: roomy, vcpus: 16, memory_mb: 65536, disk_gb: 500, numa_nodes: [{memory_mb: 65536, shared_cpus: 0-15, dedicated_cpus: 16-31}]}
flavors:
- {name: s, vcpus: 2, ram: 512, disk: 1}
- {name: shared, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:cpu_policy": shared}}
- {name: pinned, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:cpu_policy": dedicated}}
- {name: threads-unpinned, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:cpu_thread_policy": prefer}}
- {name: emulator-unpinned, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:emulator_threads_policy": isolate}}
- {name: mixed-no-mask, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:cpu_policy": mixed}}
- {name: policy-and-pcpu, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:cpu_policy": dedicated, "resources:PCPU": "2"}}
- {name: too-few-pcpu, vcpus: 2, ram: 512, disk: 1, extra_specs: {"resources:PCPU": "1"}}
- {name: uneven, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:numa_nodes": "3"}}
- {name: one-node, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:numa_nodes": "1"}}
- {name: half-layout, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:numa_nodes": "1", "hw:numa_cpus.0": 0-1}}
- {name: any-pages, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:mem_page_size": any}}
- {name: bad-pages, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:mem_page_size": 2M}}
- {name: locked, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:locked_memory": "true"}}
- {name: realtime, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:cpu_policy": dedicated, "hw:cpu_realtime": "yes"}}
- {name: no-pmu, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:pmu": "false"}}
- {name: sev-on-bios, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:mem_encryption": "true"}}
- {name: old-crb, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:tpm_version": "1.2", "hw:tpm_model": tpm-crb}}
- {name: secure, vcpus: 2, ram: 512, disk: 1, extra_specs: {"os:secure_boot": disabled}}
- {name: sound, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:sound_model": ich9}}
- {name: bad-sound, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:sound_model": loud}}
- {name: unencrypted, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:ephemeral_encryption": "false"}}
- {name: affinity, vcpus: 2, ram: 512, disk: 1, extra_specs: {"hw:pci_numa_affinity_policy": required}}
images:
- {name: pinned, properties: {hw_cpu_policy: dedicated}}
- {name: shared, properties: {hw_cpu_policy: shared}}
- {name: one-node, properties: {hw_numa_nodes: "1"}}
- {name: small-pages, properties: {hw_mem_page_size: small}}
- {name: pmu, properties: {hw_pmu: "true"}}
- {name: secure, properties: {os_secure_boot: required}}
- {name: sound, properties: {hw_sound_model: ac97}}
- {name: encrypted, properties: {hw_ephemeral_encryption: "true"}}
- {name: affinity, properties: {hw_pci_numa_affinity_policy: preferred}}
