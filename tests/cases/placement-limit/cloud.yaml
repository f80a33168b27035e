# max_placement_results counts candidates, not hosts, and cuts before any filter runs. Some hints lift it.
hosts:
- name: cards
  vcpus: 8
  memory_mb: 4096
  disk_gb: 100
  providers:
  - {name: card0, resources: {VGPU: 1}}
  - {name: card1, resources: {VGPU: 1}}
- {name: small, vcpus: 8, memory_mb: 8192, disk_gb: 100}
- {name: medium, vcpus: 16, memory_mb: 32768, disk_gb: 200, providers: [{name: card, resources: {VGPU: 4}}]}
- {name: large, vcpus: 32, memory_mb: 65536, disk_gb: 500}
aggregates:
- {name: ssd, hosts: [large], metadata: {ssd: "true", availability_zone: east}}
flavors:
- {name: s, vcpus: 1, ram: 512, disk: 1}
- {name: m, vcpus: 1, ram: 6000, disk: 1}
- {name: ssd, vcpus: 1, ram: 512, disk: 1, extra_specs: {"aggregate_instance_extra_specs:ssd": "true"}}
- {name: vgpu, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources:VGPU": "1"}}
server_groups:
- {name: apart, policy: anti-affinity}
