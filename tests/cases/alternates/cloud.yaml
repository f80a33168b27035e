# A server that the compute turns away tries alternates up to max_attempts. No host chosen for a sibling is one.
hosts:
- {name: h1, vcpus: 16, memory_mb: 65536, disk_gb: 500}
- {name: h2, vcpus: 16, memory_mb: 57344, disk_gb: 500}
- {name: h3, vcpus: 16, memory_mb: 49152, disk_gb: 500, pci_devices: [{vendor_id: 10de, product_id: 20b5, count: 1}]}
- {name: h4, vcpus: 16, memory_mb: 40960, disk_gb: 500, pci_devices: [{vendor_id: 10de, product_id: 20b5, count: 3}]}
- {name: h5, vcpus: 16, memory_mb: 16384, disk_gb: 500, pci_devices: [{vendor_id: 10de, product_id: 20b5, count: 4}]}
flavors:
- {name: s, vcpus: 1, ram: 512, disk: 1}
- {name: gpu, vcpus: 2, ram: 12288, disk: 10, extra_specs: {"pci_passthrough:alias": "gpu:1"}}
