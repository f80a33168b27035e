requests:
- {name: r0, flavor: f2, image: plain}
- name: r1
  flavor: f8
  image: plain
  hints: {group: anti-affinity}
- name: r2
  flavor: f6
  image: plain
  availability_zone: az2
  hints: {group: affinity}
- {name: r3, flavor: f8, image: plain}
- {name: r4, flavor: f9, image: plain}
- name: r5
  flavor: f7
  image: plain
  boot_from_volume: true
  hints: {group: affinity}
- {name: r6, flavor: f4, image: plain, count: 5}
- name: r7
  flavor: f8
  image: plain
  availability_zone: az2
  boot_from_volume: true
  hints: {group: soft-anti-affinity}
- {name: r8, flavor: f4, image: plain}
- {delete: r0}
- {delete: r6-4}
- name: r11
  flavor: f8
  image: plain
  hints: {group: affinity}
- {name: r12, flavor: f7, image: plain, count: 3, availability_zone: az1}
- {name: r13, flavor: f5, image: plain, count: 2}
- {name: r14, flavor: f2, image: plain}
- {name: r15, flavor: f1, image: plain, count: 5, availability_zone: az2}
- {name: r16, flavor: f3, image: plain, availability_zone: az2}
- {name: r17, flavor: f4, image: plain}
- {name: r18, flavor: f2, image: plain}
- name: r19
  flavor: f1
  image: plain
  hints: {group: soft-affinity}
- {name: r20, flavor: f1, image: plain, count: 3, availability_zone: az1}
- {name: r21, flavor: f7, image: plain}
- {name: r22, flavor: f5, image: plain, count: 5, availability_zone: az2}
- {name: r23, flavor: f0, image: plain, availability_zone: az2}
- {delete: r5}
- {name: r25, flavor: f8, image: plain, count: 3, availability_zone: az1}
- {name: r26, flavor: f4, image: plain, boot_from_volume: true}
- {delete: r20-1}
- {name: r28, flavor: f2, image: plain, boot_from_volume: true}
- {delete: r15-3}
- name: r30
  flavor: f4
  image: plain
  count: 2
  hints: {group: soft-anti-affinity}
- {name: r31, flavor: f0, image: plain}
- {name: r32, flavor: f4, image: plain}
- {name: r33, flavor: f3, image: plain}
- {name: r34, flavor: f7, image: plain, availability_zone: az2}
- {delete: r34}
- {delete: r4}
- {name: r37, flavor: f3, image: plain, availability_zone: az1}
- {name: r38, flavor: f9, image: plain, count: 2}
- {name: r39, flavor: f7, image: plain, count: 3, boot_from_volume: true}
