"""Run the first half of a case on real Nova, and serve its APIs on loopback until standard input ends.

It prints a line of JSON: a `clouds.yaml`, the rows that the SQL in QUERY gives, and how many requests and servers ran.
Usage: serve.py CASE QUERY
"""

import gc
import json
import os
import select
import sys
import tempfile
import traceback
from pathlib import Path
from wsgiref.simple_server import WSGIRequestHandler, make_server

import referee  # first, for the side effects of its imports
import yaml
from futurist._thread import ThreadWorker


class Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        """Nobody reads standard error until the end."""


def application(cloud):
    from placement import deploy

    placement, compute = deploy.loadapp(cloud.placement_fixture.conf_fixture.conf), cloud.api_fixture.app()
    fields = ("id", "name", "min_ram", "min_disk", "disk_format")
    stored = map(cloud.glance.images.get, cloud.images.values())
    images = [image["properties"] | {key: image[key] for key in fields} for image in stored]

    def route(environ, start_response):
        environ.update(HTTP_X_AUTH_USER="admin", HTTP_X_AUTH_PROJECT_ID="demo", HTTP_X_AUTH_TOKEN="admin")
        environ.update(HTTP_X_ROLES="admin,member,reader")
        del environ["CONTENT_TYPE"]  # wsgiref makes one up
        _, service, *rest = environ["PATH_INFO"].split("/")
        if service == "placement":
            return placement(environ | {"SCRIPT_NAME": "/placement", "PATH_INFO": "/" + "/".join(rest)}, start_response)
        if service != "image":
            return compute(environ, start_response)
        start_response("200 OK", [("Content-Type", "application/json")])
        links = [{"rel": "self", "href": f"http://{environ['HTTP_HOST']}/image/v2"}]
        versions = {"versions": [{"id": "v2.0", "status": "CURRENT", "links": links}]}
        return [json.dumps({"images": images} if "images" in rest else versions).encode()]

    return route


def export(cloud, query):
    from nova.db.main import api

    cell = next(iter(cloud.host_mappings.values())).cell_mapping
    with (
        referee.context.target_cell(referee.context.get_admin_context(), cell) as context,
        api.get_engine(context=context).connect() as database,
    ):
        rows = database.exec_driver_sql(query.replace("JSON_ARRAYAGG", "json_group_array"))  # SQLite's name
        return [dict(row) for row in rows.mappings()]


def main(case, query):
    cloud = referee.Cloud(yaml.safe_load((case / "cloud.yaml").read_text()), case / "nova.conf")
    cloud.setUp()
    cloud.flags(rpc_response_timeout=600)  # for a busy machine
    cloud.populate()
    requests = yaml.safe_load((case / "requests.yaml").read_text())["requests"]
    half = len(requests) // 2
    booted = len(cloud.run_requests(requests[:half]))
    server = make_server("127.0.0.1", 0, application(cloud), handler_class=Quiet)
    paths = {"compute": "v2.1", "placement": "placement", "image": "image/v2"}
    entry = {f"{kind}_endpoint_override": f"http://127.0.0.1:{server.server_port}/{at}" for kind, at in paths.items()}
    clouds = {"clouds": {"referee": {"auth_type": "none", **entry}}}
    print(
        json.dumps({"clouds.yaml": clouds, "rows": export(cloud, query), "requests": half, "servers": booted}),
        flush=True,
    )
    while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:
        server.handle_request()


if __name__ == "__main__":
    # Or Nova's hundred idle threads spend more time waking, and asking for the interpreter's lock, than it works.
    ThreadWorker.MAX_IDLE_FOR = 3600
    sys.setswitchinterval(1)
    gc.disable()  # the run is short, and walking Nova's objects slows it
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as tempfile.tempdir:
        try:
            main(Path(sys.argv[1]).resolve(), sys.argv[2])
        except Exception:
            traceback.print_exc()
    os._exit(0)  # Nova's service threads would keep the process alive.
