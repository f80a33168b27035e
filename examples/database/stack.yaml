heat_template_version: 2021-04-16

parameters:
  connections: {type: number, default: 50}

resources:
  db:
    type: Acme::Database
    properties: {connections: {get_param: connections}, backup_gb: 40, engine: postgres}
  app:
    type: OS::Nova::Server
    properties:
      flavor: m1.small
      metadata: {db_port: {get_attr: [db, port]}}
