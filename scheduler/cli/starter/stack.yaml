# A Heat template: a database, and web servers that are kept apart.
# To see a refusal explained, run `dryfit why` in place of `dryfit place`, with --parameter web_count=7.
heat_template_version: 2021-04-16

parameters:
  web_count: {type: number, default: 3}

resources:
  db:
    type: OS::Nova::Server
    properties: {name: db, flavor: db.large, image: ubuntu}

  # No two members of this group share a host.
  apart:
    type: OS::Nova::ServerGroup
    properties: {policies: [anti-affinity]}

  web:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: web_count}
      resource_def:
        type: OS::Nova::Server
        properties:
          name: web-%index%
          flavor: m1.small
          image: ubuntu
          scheduler_hints: {group: {get_resource: apart}}
