# A cloud whose servers are spread thin, and one host that is short of memory in fact.
hosts:
  - {name: "cmp-[1-5]", vcpus: 32, memory_mb: 66048, disk_gb: 1000}

flavors:
  - {name: m1.medium, vcpus: 2, ram: 8192, disk: 40}
  - {name: m1.large, vcpus: 4, ram: 16384, disk: 80}
  - {name: m1.huge, vcpus: 16, ram: 49152, disk: 200}

server_groups:
  - {name: web, policy: anti-affinity}

servers:
  - {name: db-1, host: cmp-1, flavor: m1.large, usage: {vcpus: 3.1, memory_mb: 16000}}
  - {name: db-2, host: cmp-1, flavor: m1.large, usage: {vcpus: 2.4, memory_mb: 15800}}
  - {name: cache, host: cmp-1, flavor: m1.large, usage: {vcpus: 0.9, memory_mb: 15500}}
  - {name: search, host: cmp-1, flavor: m1.large, usage: {vcpus: 1.7, memory_mb: 14900}}
  - {name: web-1, host: cmp-2, flavor: m1.medium, group: web, usage: {vcpus: 1.2, memory_mb: 3100}}
  - {name: ci, host: cmp-2, flavor: m1.large, usage: {vcpus: 3.8, memory_mb: 6200}}
  - {name: web-2, host: cmp-3, flavor: m1.medium, group: web, usage: {vcpus: 1.1, memory_mb: 2900}}
  - {name: mail, host: cmp-3, flavor: m1.large, usage: {vcpus: 0.3, memory_mb: 4400}}
  - {name: wiki, host: cmp-4, flavor: m1.medium, usage: {vcpus: 0.1, memory_mb: 1800}}
  - {name: logs, host: cmp-4, flavor: m1.large, usage: {vcpus: 1.5, memory_mb: 9100}}
  - {name: dns, host: cmp-5, flavor: m1.medium, usage: {vcpus: 0.1, memory_mb: 700}}
  - {name: backup, host: cmp-5, flavor: m1.large, usage: {vcpus: 0.6, memory_mb: 2500}}
