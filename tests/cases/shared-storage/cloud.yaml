# Hosts draw on one pool through an aggregate, but not when the request names its host.
hosts:
- {name: diskless-1, vcpus: 16, memory_mb: 65536, disk_gb: 0}
- {name: diskless-2, vcpus: 16, memory_mb: 65536, disk_gb: 0}
- {name: both, vcpus: 8, memory_mb: 16384, disk_gb: 30}
- {name: local, vcpus: 4, memory_mb: 8192, disk_gb: 50}
aggregates:
- {name: ceph, hosts: [diskless-1, diskless-2, both]}
- {name: east, hosts: [diskless-2], metadata: {availability_zone: east}}
- {name: licensed, metadata: {"trait:CUSTOM_LICENSED": required}}
- {name: nfs, hosts: [local]}
shared_providers:
- {name: pool, resources: {DISK_GB: {total: 110, reserved: 10, allocation_ratio: 2.0}}, aggregates: [ceph], traits: [STORAGE_DISK_SSD]}
- {name: closed, resources: {DISK_GB: 1000}, aggregates: [nfs, licensed], traits: [CUSTOM_LICENSED]}
flavors:
- {name: s, vcpus: 1, ram: 1024, disk: 20}
- {name: m, vcpus: 1, ram: 1024, disk: 60}
- {name: over-total, vcpus: 1, ram: 1024, disk: 120}
- {name: ssd, vcpus: 1, ram: 1024, disk: 20, extra_specs: {"trait:STORAGE_DISK_SSD": required}}
- {name: no-ssd, vcpus: 1, ram: 1024, disk: 20, extra_specs: {"trait:STORAGE_DISK_SSD": forbidden}}
- {name: numbered, vcpus: 1, ram: 1024, disk: 20, extra_specs: {"resources1:DISK_GB": "10"}}
- {name: numbered-big, vcpus: 1, ram: 1024, disk: 20, extra_specs: {"resources1:DISK_GB": "300"}}
- {name: licensed, vcpus: 1, ram: 1024, disk: 200, extra_specs: {"trait:CUSTOM_LICENSED": required}}
- {name: sharing, vcpus: 1, ram: 1024, disk: 10, extra_specs: {"trait:MISC_SHARES_VIA_AGGREGATE": required}}
