# A small cloud: two racks of general hosts, and two hosts with fast disks.
hosts:
  - {name: "cmp-[01-04]", vcpus: 32, memory_mb: 131072, disk_gb: 1000}
  - {name: "cmp-[05-08]", vcpus: 64, memory_mb: 262144, disk_gb: 2000}
  - {name: "ssd-[1-2]", vcpus: 32, memory_mb: 196608, disk_gb: 800, cpu_allocation_ratio: 1.0}

aggregates:
  - name: rack-a
    hosts: ["cmp-[01-04]", ssd-1]
    metadata: {availability_zone: az1}
  - name: rack-b
    hosts: ["cmp-[05-08]", ssd-2]
    metadata: {availability_zone: az2}
  - name: fast-disks
    hosts: ["ssd-[1-2]"]
    metadata: {ssd: "true"}

flavors:
  - {name: m1.small, vcpus: 1, ram: 2048, disk: 20}
  - {name: m1.large, vcpus: 8, ram: 32768, disk: 160}
  - name: db.large
    vcpus: 16
    ram: 65536
    disk: 200
    extra_specs: {"aggregate_instance_extra_specs:ssd": "true"}

images:
  - {name: ubuntu, properties: {os_distro: ubuntu, hw_architecture: x86_64}}

server_groups:
  - {name: cache, policy: anti-affinity}

servers:
  - {name: billing, host: ssd-1, flavor: db.large}
  - {name: ci, host: cmp-05, flavor: m1.large}
