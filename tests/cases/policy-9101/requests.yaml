requests:
- name: r0
  flavor: f0
  image: plain
  hints: {group: soft-anti-affinity}
- {name: r1, flavor: f2, image: img1, project: blue}
- {delete: old-0}
- {name: r3, flavor: f1, image: img0, project: blue}
- {name: r4, flavor: f0, image: img0, project: blue}
- {delete: r3}
- {name: r6, flavor: f6, image: img4}
- {name: r7, flavor: f0, image: img1, project: red}
- {name: r8, flavor: f7, image: img0, availability_zone: az2}
- name: r9
  flavor: f0
  image: plain
  availability_zone: az1
  hints: {group: soft-affinity}
- {delete: old-2}
- name: r11
  flavor: f0
  image: plain
  boot_from_volume: true
  hints: {group: soft-affinity}
  host: cmp-09
- {name: r12, flavor: f7, image: plain, boot_from_volume: true, project: red}
- {name: r13, flavor: f7, image: plain, count: 3}
- {name: r14, flavor: f0, image: plain, project: blue}
- {name: r15, flavor: f1, image: plain, count: 5}
- name: r16
  flavor: f9
  image: plain
  project: blue
  hints:
    same_host: [r6, r8]
- name: r17
  flavor: f0
  image: plain
  availability_zone: az2
  hints:
    different_host: [r6, r15-1]
- {name: r18, flavor: f5, image: img2}
- name: r19
  flavor: f3
  image: img2
  availability_zone: az1
  hints:
    same_host: [r1, r13-1]
- {name: r20, flavor: f4, image: plain}
- {name: r21, flavor: f0, image: img4, project: red}
- {delete: old-3}
- {name: r23, flavor: f0, image: plain, project: red}
- name: r24
  flavor: f0
  image: plain
  hints: {group: affinity}
- {delete: r11}
- name: r26
  flavor: f5
  image: img3
  availability_zone: az2
  hints:
    same_host: [r23, r15-4]
- {delete: r15-3}
- name: r28
  flavor: f5
  image: img0
  hints: {group: soft-affinity}
- name: r29
  flavor: f0
  image: img4
  count: 3
  project: red
  hints: {query: '["and", ["<", "$num_instances", 3], ["not", ["=", "$host", "cmp-01"]]]'}
- {name: r30, flavor: f0, image: img2, project: blue}
- {name: r31, flavor: f6, image: img3}
- name: r32
  flavor: f9
  image: plain
  hints:
    group: affinity
    same_host: [r7, r30]
- {name: r33, flavor: f1, image: img1}
- {delete: r0}
- name: r35
  flavor: f0
  image: plain
  hints: {group: anti-affinity}
  host: cmp-11
- {name: r36, flavor: f0, image: img1}
- {delete: r33}
- {delete: r16}
- name: r39
  flavor: f4
  image: plain
  count: 3
  project: red
  hints: {build_near_host_ip: 192.0.2.200, cidr: /25}
