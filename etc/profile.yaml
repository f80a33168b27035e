# A Senlin profile, for `dryfit cluster create --profile`.
type: os.nova.server
version: 1.0
properties:
  flavor: m1.medium
