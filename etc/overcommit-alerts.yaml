alerts:
  - {host: steady, time: 2026-03-02T19:55:00Z}
