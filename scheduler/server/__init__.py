"""`dryfit serve`: OpenStack's APIs over a twin. Handlers only translate, and every decision is the twin's.

| service | depth |
| --- | --- |
| Nova | Servers and their actions, flavors, aggregates, groups, hypervisors, services, quotas, migrations, keypairs |
| Placement | Read-only, with allocation candidates |
| Heat, Senlin | Stacks and clusters. Files come only from the request |
| Keystone | Password tokens, projects and users in one domain; the roles admin, manager, member and reader |
| Glance, Neutron, Cinder | Enough for ordinary configurations, without quotas. What bears on placement is honoured |

Nova has microversions up to the release's, and its default policy. Anything else answers 501, and the terminal names
it. So does a call whose end we cannot tell.

Work is over by the time its call is answered, so no server is seen in BUILD. A resize or a cold migration waits in
VERIFY_RESIZE, and holds both hosts. What the cloud file knows only by name gets a UUID that follows from the name. A
new project gets the quotas of nova.conf. The networks `shared` and `public` exist from the start, and servers of the
snapshot get made-up ports and root volumes. A stack's networks and volumes do not appear in Neutron or Cinder.

Not kept: user data, passwords, private keys, deleted servers, and the content of images. Users and numeric ids last
until the process ends. A hypervisor's uptime is made up. `import` from the twin lacks what no API gives.
"""

# One event loop runs every handler to its end, so there are no locks. Slow work goes to a forked copy of the process.

from scheduler.errors import BadInput, install_command

try:
    import cryptography  # noqa: F401
    import python_multipart  # noqa: F401
    import starlette  # noqa: F401
    import uvicorn  # noqa: F401
except ImportError:
    raise BadInput(f"serving needs Starlette, uvicorn and others: {install_command('serve')}") from None
