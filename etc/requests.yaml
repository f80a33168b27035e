# Boots and deletes, decided one after another.
requests:
  - {name: cache, flavor: m1.large, count: 3, availability_zone: az1, hints: {group: cache}}
  - {name: db, flavor: db.large, count: 3}
  - {name: one-too-many, flavor: db.large}
  - {delete: billing}
  - {name: fits-now, flavor: db.large}
