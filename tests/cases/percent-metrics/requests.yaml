requests: [{name: m, flavor: s}]
