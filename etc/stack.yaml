# A small Heat stack: web servers that are kept apart, and a database that boots from a volume.
#
#   dryfit place etc/stack.yaml --cloud etc/cloud.yaml
#   dryfit place etc/stack.yaml --cloud etc/cloud.yaml --parameter web_count=30
heat_template_version: 2021-04-16

parameters:
  web_count:
    type: number
    default: 3
  image:
    type: string
    default: ubuntu

resources:
  # Networks and volumes are not simulated: they pass through, and are listed as such.
  network:
    type: OS::Neutron::Net

  db_volume:
    type: OS::Cinder::Volume
    properties:
      size: 200
      image: {get_param: image}

  # Its root disk is the volume, so it takes no local disk from its host.
  db:
    type: OS::Nova::Server
    properties:
      name: db
      flavor: db.large
      block_device_mapping_v2:
        - {volume_id: {get_resource: db_volume}, boot_index: 0}
      networks:
        - network: {get_resource: network}

  # No two members of this group share a host.
  web_group:
    type: OS::Nova::ServerGroup
    properties:
      policies: [anti-affinity]

  web:
    type: OS::Heat::ResourceGroup
    depends_on: db
    properties:
      count: {get_param: web_count}
      resource_def:
        type: OS::Nova::Server
        properties:
          name: web-%index%
          flavor: m1.small
          image: {get_param: image}
          scheduler_hints:
            group: {get_resource: web_group}
          networks:
            - network: {get_resource: network}

outputs:
  web_names:
    value: {get_attr: [web, name]}
