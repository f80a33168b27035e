"""Print the installed Nova's version, filters, weighers, pre-filters, image properties and defaults as JSON."""

import json
from importlib import metadata

import nova.conf
from nova import objects

objects.register_all()

from nova.scheduler import filters, request_filter, weights  # noqa: E402

CONF = nova.conf.CONF
groups = {"DEFAULT": CONF._opts, **{name: group._opts for name, group in CONF._groups.items()}}
described = {
    "version": metadata.version("nova"),
    "filters": [cls.__name__ for cls in filters.all_filters()],
    "weighers": [cls.__name__ for cls in weights.all_weighers()],
    "request_filters": [function.__name__ for function in request_filter.ALL_REQUEST_FILTERS],
    "image_properties": list(objects.ImageMetaProps.fields),
    "defaults": {group: {name: each["opt"].default for name, each in opts.items()} for group, opts in groups.items()},
}
print(json.dumps(described, default=str))
