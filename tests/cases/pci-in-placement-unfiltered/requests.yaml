requests:
- {name: three, flavor: gpu, count: 3}
- {name: pair, flavor: gpu, count: 2}
- {name: a, flavor: gpu}
- {name: b, flavor: gpu}
- {name: c, flavor: gpu}
- {name: full, flavor: gpu}
