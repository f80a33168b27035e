requests:
- name: r0
  flavor: f0
  image: plain
  hints: {group: soft-affinity}
- {name: r1, flavor: f6, image: plain}
- {name: r2, flavor: f8, image: plain, availability_zone: az1}
- {name: r3, flavor: f3, image: plain}
- {name: r4, flavor: f7, image: plain, availability_zone: az1}
- {name: r5, flavor: f8, image: plain}
- {name: r6, flavor: f2, image: plain, count: 5}
- {name: r7, flavor: f7, image: plain}
- {delete: r3}
- {name: r9, flavor: f8, image: plain, count: 5}
- name: r10
  flavor: f7
  image: plain
  count: 2
  availability_zone: az1
  hints: {group: soft-anti-affinity}
- {name: r11, flavor: f0, image: plain, boot_from_volume: true}
- {name: r12, flavor: f9, image: plain, count: 5}
- {delete: r9-3}
- {name: r14, flavor: f4, image: plain, availability_zone: az1}
- {name: r15, flavor: f0, image: plain, count: 5}
- {name: r16, flavor: f3, image: plain}
- {delete: r15-4}
- {name: r18, flavor: f0, image: plain}
- name: r19
  flavor: f8
  image: plain
  hints: {group: pairs}
- name: r20
  flavor: f4
  image: plain
  hints: {group: soft-affinity}
- name: r21
  flavor: f7
  image: plain
  count: 3
  hints: {group: affinity}
- {name: r22, flavor: f2, image: plain, boot_from_volume: true}
- {name: r23, flavor: f8, image: plain, count: 5, availability_zone: az2}
- {name: r24, flavor: f6, image: plain}
- {name: r25, flavor: f1, image: plain, count: 3, availability_zone: az2}
- name: r26
  flavor: f6
  image: plain
  count: 3
  hints: {group: soft-affinity}
- {name: r27, flavor: f1, image: plain, count: 2}
- name: r28
  flavor: f9
  image: plain
  hints: {group: affinity}
- {name: r29, flavor: f3, image: plain}
- {name: r30, flavor: f8, image: plain, availability_zone: az1}
- {name: r31, flavor: f0, image: plain, count: 5, boot_from_volume: true}
- name: r32
  flavor: f4
  image: plain
  hints: {group: soft-anti-affinity}
- {name: r33, flavor: f5, image: plain, availability_zone: az1}
- {name: r34, flavor: f0, image: plain, count: 5}
- {name: r35, flavor: f1, image: plain, availability_zone: az1}
- {name: r36, flavor: f3, image: plain}
- {name: r37, flavor: f6, image: plain}
- name: r38
  flavor: f4
  image: plain
  hints: {group: soft-anti-affinity}
- {delete: r31-3}
