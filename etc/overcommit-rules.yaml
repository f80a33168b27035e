rules:
  - {aggregate: batch, ratio: 1.3}
  - {host: bold, ratio: 1.1, ceiling: 1.2, priority: 10}
