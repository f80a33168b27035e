"""Real Heat's preview of a template, in this process: heat_baseline.py TEMPLATE. Prints seconds and servers as JSON.

Run it with an interpreter that has openstack-heat. The database is in memory, and every other service says yes at
once, so nothing is contacted and only Heat's own work is timed: not even its imports.
"""

import json
import logging
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from heat.common import context, policy, template_format
from heat.db import api as database
from heat.db import models
from heat.engine import api, clients, constraints, resource, resources, stack, template, translation
from heat.engine.resources.openstack.nova.server import Server
from heat.rpc.client import EngineClient
from oslo_config import cfg
from oslo_db import options


def go_offline() -> None:
    cfg.CONF([], project="heat", default_config_files=[], default_config_dirs=[])
    cfg.CONF.set_override("max_resources_per_stack", -1)
    logging.disable(logging.CRITICAL)
    options.set_defaults(cfg.CONF, connection="sqlite://")
    models.BASE.metadata.create_all(database.get_engine())
    resources.initialise()
    service = mock.MagicMock()
    resource.Resource.is_service_available = classmethod(lambda *_: (True, None))
    clients.OpenStackClients.client = clients.OpenStackClients.client_plugin = lambda *_, **__: service
    constraints.CustomConstraint._is_valid = lambda *_, **__: True
    translation.Translation.set_rules = lambda *_, **__: None  # they ask other services for ids
    policy.ResourceEnforcer.enforce = policy.ResourceEnforcer.enforce_stack = lambda *_, **__: True
    Server._validate_image_flavor = lambda *_: None
    stack.Stack.total_resources = lambda *_: 0
    EngineClient.__init__ = lambda _: None


def flatten(previewed: Iterable[Any]) -> Iterator[Any]:
    for item in previewed:
        yield from flatten(item) if isinstance(item, list) else [item]


def main() -> None:
    go_offline()
    user = context.RequestContext.from_dict({"project_id": "demo", "roles": [], "is_admin": False})

    def validated() -> stack.Stack:
        made = stack.Stack(user, "stack", template.Template(template_format.parse(Path(sys.argv[1]).read_text())))
        made.validate()
        return made

    start = time.process_time()
    validated().preview_resources()
    expanded = time.process_time()
    reply = api.format_stack_preview(validated())  # the steps of the engine's `preview_stack`
    seconds = {"expansion": expanded - start, "preview": time.process_time() - expanded}
    servers = sum(each["resource_type"] == "OS::Nova::Server" for each in flatten(reply["resources"]))
    print(json.dumps(seconds | {"servers": servers}))


if __name__ == "__main__":
    main()
