# A Heat environment for stack.yaml.
parameters:
  web_count: 5
