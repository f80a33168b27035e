requests:
- name: r0
  flavor: f0
  image: plain
  hints: {group: pairs}
- name: r1
  flavor: f0
  image: plain
  hints: {group: affinity}
- {name: r2, flavor: f3, image: img4, availability_zone: az2, project: blue}
- {name: r3, flavor: f8, image: plain, project: blue}
- {name: r4, flavor: f0, image: img3, project: red}
- name: r5
  flavor: f0
  image: img0
  hints: {group: soft-affinity}
- name: r6
  flavor: f0
  image: plain
  count: 2
  hints: {group: soft-anti-affinity}
- name: r7
  flavor: f4
  image: img3
  hints: {group: pairs}
  host: cmp-01
- name: r8
  flavor: f0
  image: img0
  boot_from_volume: true
  hints: {group: affinity}
- name: r9
  flavor: f1
  image: plain
  hints:
    different_host: [r6-2, r2]
- {name: r10, flavor: f9, image: plain}
- name: r11
  flavor: f3
  image: plain
  hints: {group: affinity}
- name: r12
  flavor: f9
  image: img3
  hints: {group: soft-anti-affinity}
- {name: r13, flavor: f3, image: img4}
- {delete: r4}
- name: r15
  flavor: f7
  image: img4
  hints: {group: soft-anti-affinity, query: '["and", ["<", "$num_instances", 3], ["not", ["=", "$host", "cmp-01"]]]'}
- name: r16
  flavor: f0
  image: img2
  availability_zone: az2
  hints: {group: anti-affinity}
- name: r17
  flavor: f9
  image: img0
  count: 2
  hints: {group: anti-affinity}
- {name: r18, flavor: f8, image: img4}
- name: r19
  flavor: f4
  image: plain
  hints:
    different_host: [r5, r13]
- {name: r20, flavor: f0, image: plain}
- {name: r21, flavor: f0, image: img1, project: red}
- name: r22
  flavor: f0
  image: img2
  hints: {group: anti-affinity}
- name: r23
  flavor: f8
  image: img3
  hints: {group: soft-affinity, build_near_host_ip: 192.0.2.200, cidr: /25, query: '["and", ["<", "$num_instances", 3], ["not",
      ["=", "$host", "cmp-01"]]]'}
- {name: r24, flavor: f0, image: img4}
- {name: r25, flavor: f0, image: plain, availability_zone: az2, project: red}
- {name: r26, flavor: f7, image: img0, project: red}
- {delete: r26}
- {name: r28, flavor: f0, image: plain, project: red}
- {delete: r22}
- {delete: r15}
- {name: r31, flavor: f0, image: img0, project: blue}
- name: r32
  flavor: f0
  image: plain
  hints:
    different_host: [r6-2, r8]
- {name: r33, flavor: f0, image: plain, project: blue}
- {name: r34, flavor: f1, image: img3}
- {name: r35, flavor: f9, image: img2, availability_zone: az2, project: red}
- name: r36
  flavor: f0
  image: img0
  hints: {group: soft-anti-affinity}
- {delete: r7}
- {name: r38, flavor: f5, image: plain}
- {name: r39, flavor: f0, image: img0}
