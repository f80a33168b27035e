"""Print Nova's options as JSON: for each group and name, the type, the default and the bounds."""

import json

import nova.conf

CONF = nova.conf.CONF
groups = {"DEFAULT": CONF._opts} | {name: group._opts for name, group in CONF._groups.items()}
described = {
    group: {
        name: [type(opt := entry["opt"]).__name__, opt.default, getattr(opt.type, "min", None)]
        for name, entry in opts.items()
    }
    for group, opts in groups.items()
}
print(json.dumps(described, default=str))
