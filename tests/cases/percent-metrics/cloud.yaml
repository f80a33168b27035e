hosts:
- {name: h1, vcpus: 32, memory_mb: 65536, disk_gb: 1000, metrics: {cpu.percent: 28}}
- {name: h2, vcpus: 32, memory_mb: 66536, disk_gb: 1000, metrics: {cpu.percent: 29}}
flavors: [{name: s, vcpus: 1, ram: 512, disk: 1}]
