# Without PciPassthroughFilter, one request's servers all ask for the device of a host's first candidate.
hosts:
- {name: big, vcpus: 16, memory_mb: 65536, disk_gb: 500, pci_devices: [{vendor_id: 10de, product_id: 20b5, count: 3}]}
- {name: small, vcpus: 8, memory_mb: 16384, disk_gb: 100, pci_devices: [{vendor_id: 10de, product_id: 20b5, count: 2}]}
flavors:
- {name: gpu, vcpus: 1, ram: 512, disk: 1, extra_specs: {"pci_passthrough:alias": "gpu:1"}}
