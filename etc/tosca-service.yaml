tosca_definitions_version: tosca_simple_yaml_1_3
description: Web servers on different hosts, in front of one database.

topology_template:
  inputs:
    web_count:
      type: integer
      default: 3
      constraints:
        - in_range: [2, 8]

  node_templates:
    site:
      type: tosca.nodes.WebServer
      requirements:
        - host: web
        - dependency: dbms

    web:
      type: tosca.nodes.Compute
      capabilities:
        host:
          properties: {num_cpus: 1, mem_size: 2 GiB, disk_size: 10 GB}
        scalable:
          properties:
            min_instances: 2
            max_instances: 8
            default_instances: {get_input: web_count}

    dbms:
      type: tosca.nodes.DBMS
      properties: {port: 5432}
      requirements:
        - host: db

    db:
      type: tosca.nodes.Compute
      capabilities:
        host:
          properties: {num_cpus: 4, mem_size: 16 GiB, disk_size: 100 GB}

  policies:
    - spread_web:
        type: tosca.policies.Placement
        properties: {policy: anti-affinity}
        targets: [web]

  outputs:
    database_port:
      value: {get_property: [dbms, port]}
    database_address:
      value: {get_attribute: [db, private_address]}
