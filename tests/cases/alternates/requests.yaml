requests:
- {name: out-of-attempts, flavor: gpu}
- {name: four, flavor: gpu, count: 4}
- {name: after-failures, flavor: s}
- {name: three, flavor: gpu, count: 3}
- {name: single, flavor: gpu}
- {name: requested, flavor: gpu, host: h1}
- {delete: four-1}
- {name: six, flavor: gpu, count: 6}
