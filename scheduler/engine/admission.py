"""What Nova's API and conductor settle or refuse before the scheduler is asked."""

import ipaddress
import re
from dataclasses import replace
from typing import NamedTuple

from scheduler.conf.config import Config
from scheduler.engine.plugins import Plugins
from scheduler.errors import BadInput, Crash, Refusal, did_you_mean
from scheduler.model.cloud import ZONE_KEY, Cloud
from scheduler.model.host import HostState
from scheduler.model.request import Request

POLICY_PLUGINS = {
    "affinity": "ServerGroupAffinityFilter",
    "anti-affinity": "ServerGroupAntiAffinityFilter",
    "soft-affinity": "ServerGroupSoftAffinityWeigher",
    "soft-anti-affinity": "ServerGroupSoftAntiAffinityWeigher",
}


class Admitted(NamedTuple):
    request: Request  # with the zone that the server will be pinned to
    destination: HostState | None
    forced: bool  # by `zone:host`, which skips the filters


def admit(request: Request, cloud: Cloud, config: Config, plugins: Plugins, is_move: bool = False) -> Admitted:
    """A server that moves keeps the zone and the image that it has, and neither is checked again."""
    try:
        admitted = Admitted(request, None, False)
        if not is_move:
            admitted = _settle_destination(request, cloud, config)
            _check_image(request)
        _check_hints(request)
        _ = request.needs  # which refuses specs that contradict each other
    except Refusal as refusal:
        raise Refusal(f"Nova's API would refuse it: {refusal}", refusal.code) from None
    except Crash as crash:
        raise Refusal(f"Nova's scheduler would crash: {crash}", "crash") from None
    if request.group:
        needed = POLICY_PLUGINS[request.group.policy]
        if needed not in [plugin.name for plugin in (*plugins.filters, *plugins.weighers)]:
            policy = f"group {request.group.name!r} has the {request.group.policy} policy"
            raise Refusal(f"Nova would refuse it: {policy}, and {needed} is not enabled", "group-unsupported")
    return admitted


def _settle_destination(request: Request, cloud: Cloud, config: Config) -> Admitted:
    named, *forced = (request.availability_zone or "").split(":")
    zone: str | None = named or config.conf.default_schedule_zone
    targets = {name for name in forced if name}  # the host, the node, or both; here they are one name
    if len(forced) > 2 or len(targets) > 1:
        raise Refusal(f"the zone {request.availability_zone!r} is not of the form ZONE, ZONE:HOST or ZONE:HOST:HOST")
    if targets and request.host:
        raise Refusal("a request cannot both name a host and force one through its zone")
    try:
        host = cloud.host(name) if (name := next(iter(targets), request.host)) else None
    except BadInput as error:
        raise Refusal(error.cause) from None
    if host and targets:
        # A forced host wins over the zone that was named with it.
        zone = zone if zone in (host.profile.aggregate_values(ZONE_KEY) or [cloud.settings.default_zone]) else None
    elif zone and zone not in cloud.zones():
        known = did_you_mean(zone, cloud.zones()) or f"; the zones are {', '.join(cloud.zones()[:10]) or 'none'}"
        which = f"the availability zone {zone!r}" + ("" if named else ", from default_schedule_zone,")
        raise Refusal(f"{which} is not available, as it has no enabled host{known}", "zone-unavailable")
    pinned = request if zone == request.availability_zone else replace(request, availability_zone=zone)
    return Admitted(pinned, host, bool(targets))


def _check_image(request: Request) -> None:
    flavor, image = request.flavor, request.image
    if image is None:
        return
    if flavor.ram < image.min_ram:
        raise Refusal(
            f"image {image.name!r} has min_ram {image.min_ram}, and {flavor.name} has {flavor.ram} MB", "image-min-ram"
        )
    # A disk of 0 takes the image's size.
    if not request.boot_from_volume and 0 < flavor.disk < image.min_disk:
        raise Refusal(
            f"image {image.name!r} has min_disk {image.min_disk}, and {flavor.name} has {flavor.disk} GB",
            "image-min-disk",
        )


def _check_hints(request: Request) -> None:
    for key in ("query", "cidr", "build_near_host_ip"):
        if len(request.hints.get(key, ())) > 1:
            raise Refusal(f"the hint {key} takes one text, not a list")
    for cidr in request.hints.get("cidr", ()):
        if not re.fullmatch(r"/[0-9a-f.:]+", cidr):
            raise Refusal(f"the hint cidr={cidr!r} is not of the form /24")
    for address in request.hints.get("build_near_host_ip", ()):
        try:
            ipaddress.ip_address(address)
        except ValueError:
            raise Refusal(f"the hint build_near_host_ip={address!r} is not an IP address") from None
