# Hosts in each state that `dryfit overcommit` tells apart.
hosts:
  - {name: hot, vcpus: 32, memory_mb: 66048, disk_gb: 1000, ram_allocation_ratio: 1.5}
  - {name: steady, vcpus: 32, memory_mb: 65536, disk_gb: 1000, ram_allocation_ratio: 1.2}
  - {name: cold, vcpus: 32, memory_mb: 65536, disk_gb: 1000}
  - {name: new, vcpus: 32, memory_mb: 65536, disk_gb: 1000}
  - {name: bold, vcpus: 32, memory_mb: 65536, disk_gb: 1000, ram_allocation_ratio: 2}
  - {name: broken, vcpus: 32, memory_mb: 65536, disk_gb: 1000, state: down}

aggregates:
  - {name: batch, hosts: [new, cold]}

flavors:
  - {name: medium, vcpus: 4, ram: 16384, disk: 40}
  - {name: large, vcpus: 8, ram: 32768, disk: 80}

servers:
  - {name: db, host: hot, flavor: large, usage: {memory_mb: 22000}}
  - {name: search, host: hot, flavor: large, usage: {memory_mb: 18000}}
  - {name: cache, host: hot, flavor: medium, usage: {memory_mb: 14000}}
  - {name: queue, host: hot, flavor: medium, usage: {memory_mb: 7000}}
  - {name: ci, host: steady, flavor: large, usage: {memory_mb: 24000}}
  - {name: wiki, host: steady, flavor: large, usage: {memory_mb: 15000}}
  - {name: web, host: cold, flavor: medium, usage: {memory_mb: 4000}}
