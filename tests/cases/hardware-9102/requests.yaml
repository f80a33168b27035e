requests:
- name: r0
  flavor: f4
  image: plain
  count: 5
  availability_zone: az1
  hints: {group: soft-anti-affinity}
- name: r1
  flavor: f6
  image: plain
  availability_zone: az2
  hints: {group: affinity}
- {name: r2, flavor: f9, image: plain}
- {name: r3, flavor: f5, image: plain, count: 5}
- {delete: r3-1}
- {name: r5, flavor: f1, image: plain, count: 3}
- {name: r6, flavor: f3, image: plain, boot_from_volume: true}
- {delete: r0-3}
- {name: r8, flavor: f7, image: plain}
- {name: r9, flavor: f8, image: plain}
- name: r10
  flavor: f2
  image: plain
  count: 2
  hints: {group: anti-affinity}
- name: r11
  flavor: f1
  image: plain
  hints: {group: pairs}
- {name: r12, flavor: f6, image: plain}
- {delete: old-0}
- {delete: r11}
- {name: r15, flavor: f1, image: plain, count: 2}
- {name: r16, flavor: f6, image: plain}
- {delete: r0-4}
- {name: r18, flavor: f2, image: plain}
- name: r19
  flavor: f9
  image: plain
  hints: {group: affinity}
- {delete: r6}
- name: r21
  flavor: f7
  image: plain
  hints: {group: anti-affinity}
- {name: r22, flavor: f4, image: plain}
- name: r23
  flavor: f1
  image: plain
  hints: {group: pairs}
- {name: r24, flavor: f1, image: plain, count: 5}
- name: r25
  flavor: f0
  image: plain
  hints: {group: anti-affinity}
- name: r26
  flavor: f1
  image: plain
  count: 3
  hints: {group: soft-anti-affinity}
- {delete: r21}
- {delete: r5-2}
- name: r29
  flavor: f5
  image: plain
  count: 2
  hints: {group: anti-affinity}
- {name: r30, flavor: f4, image: plain, count: 3}
- {name: r31, flavor: f9, image: plain, availability_zone: az1}
- {name: r32, flavor: f3, image: plain}
- {name: r33, flavor: f4, image: plain, availability_zone: az2, boot_from_volume: true}
- name: r34
  flavor: f6
  image: plain
  hints: {group: affinity}
- {delete: r26-2}
- {name: r36, flavor: f6, image: plain, count: 5}
- name: r37
  flavor: f1
  image: plain
  hints: {group: anti-affinity}
- {name: r38, flavor: f6, image: plain, availability_zone: az1}
- name: r39
  flavor: f4
  image: plain
  hints: {group: soft-anti-affinity}
