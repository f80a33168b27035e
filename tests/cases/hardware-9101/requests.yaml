requests:
- {name: r0, flavor: f9, image: plain, count: 5, boot_from_volume: true}
- {name: r1, flavor: f8, image: plain}
- name: r2
  flavor: f1
  image: plain
  hints: {group: soft-anti-affinity}
- {name: r3, flavor: f0, image: plain, availability_zone: az2}
- {name: r4, flavor: f4, image: plain, availability_zone: az2}
- {delete: r0-4}
- name: r6
  flavor: f7
  image: plain
  hints: {group: pairs}
- {name: r7, flavor: f4, image: plain}
- {name: r8, flavor: f6, image: plain, count: 2, availability_zone: az1}
- {delete: r6}
- {name: r10, flavor: f4, image: plain}
- name: r11
  flavor: f2
  image: plain
  hints: {group: affinity}
- {name: r12, flavor: f1, image: plain}
- name: r13
  flavor: f5
  image: plain
  hints: {group: affinity}
- {name: r14, flavor: f4, image: plain, availability_zone: az2}
- name: r15
  flavor: f8
  image: plain
  availability_zone: az2
  hints: {group: affinity}
- name: r16
  flavor: f5
  image: plain
  availability_zone: az2
  hints: {group: pairs}
- {name: r17, flavor: f6, image: plain}
- {delete: r0-2}
- {name: r19, flavor: f3, image: plain, availability_zone: az2, boot_from_volume: true}
- {name: r20, flavor: f2, image: plain}
- {name: r21, flavor: f1, image: plain, count: 2}
- {name: r22, flavor: f3, image: plain, availability_zone: az2}
- {delete: r0-1}
- {name: r24, flavor: f9, image: plain, availability_zone: az1}
- {delete: r10}
- {name: r26, flavor: f8, image: plain, count: 3}
- name: r27
  flavor: f9
  image: plain
  hints: {group: soft-anti-affinity}
- {name: r28, flavor: f3, image: plain, availability_zone: az2}
- name: r29
  flavor: f3
  image: plain
  hints: {group: anti-affinity}
- name: r30
  flavor: f0
  image: plain
  availability_zone: az2
  hints: {group: anti-affinity}
- {name: r31, flavor: f3, image: plain, availability_zone: az2}
- {name: r32, flavor: f9, image: plain, count: 3}
- {name: r33, flavor: f8, image: plain}
- {name: r34, flavor: f3, image: plain}
- name: r35
  flavor: f0
  image: plain
  hints: {group: pairs}
- name: r36
  flavor: f4
  image: plain
  hints: {group: pairs}
- {name: r37, flavor: f6, image: plain}
- {name: r38, flavor: f7, image: plain}
- {name: r39, flavor: f9, image: plain}
