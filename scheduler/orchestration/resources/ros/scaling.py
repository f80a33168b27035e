"""Auto Scaling: a group has the sizes, a configuration the settings, and enabling the group starts its servers."""

from collections.abc import Sequence

from scheduler.engine.scheduler import Scheduler
from scheduler.errors import CannotTell
from scheduler.model.decision import Decision
from scheduler.model.request import Request
from scheduler.orchestration.properties import Properties, cannot_tell
from scheduler.orchestration.resource import Identifier
from scheduler.orchestration.resources.group import initial_size
from scheduler.orchestration.resources.ros.fleet import Fleet, Order
from scheduler.orchestration.resources.ros.instances import settings_of_instance
from scheduler.orchestration.resources.ros.launch import Launch, settings_behind
from scheduler.orchestration.resources.ros.stand_ins import RosStandIn, unknown_attribute
from scheduler.orchestration.values import Unknown, Value, reveal


class ScalingGroup(RosStandIn):
    is_simulated = True
    configuration: Properties | None = None  # the last that was made for it


class ScalingConfiguration(RosStandIn):
    is_simulated = True

    def create(self, properties: Properties) -> None:
        super().create(properties)
        if group := _group_of(properties):
            group.configuration = properties


class ScalingGroupEnable(Fleet):
    def specify(self, properties: Properties) -> Order:
        group = _group_of(properties)
        if group is None:
            cause = "the scaling group is not one of this stack, so its size is not known"
            raise (properties.location / "ScalingGroupId").blame(CannotTell(cause))
        if properties.raw("ScalingRuleAris"):
            cause = "these rules change the size of the group at once, in a way that is not simulated"
            raise (properties.location / "ScalingRuleAris").blame(CannotTell(cause))
        settings = properties.borrow(group.properties)
        size = max(initial_size(settings, "MinSize", "MaxSize", "DesiredCapacity") - _adopted(properties), 0)
        with settings.location:
            self.check_size(size)
        stem = settings.label("ScalingGroupName") or group.site.path
        names = [f"{stem}-{number}" for number in range(1, size + 1)]
        layers = [settings, *_configuration(properties, group)] if names else [settings]
        return Order(Launch(layers), names, is_balanced=reveal(settings.raw("MultiAZPolicy")) == "BALANCE")

    def start(
        self, scheduler: Scheduler, requests: Sequence[Sequence[Request]], names: Sequence[str]
    ) -> list[Decision]:
        """One by one, each with the first zone and instance type that has room."""
        started = []
        for number, name in enumerate(names, start=len(self.decisions())):
            first = number % len(requests) if self.order.is_balanced else 0
            choices = [request for zone in (*requests[first:], *requests[:first]) for request in zone]
            started.append(_boot_first_that_fits(scheduler, choices, name))
        return started

    def read(self, attribute: str, path: Sequence[Value]) -> Value:
        return unknown_attribute(self.site, attribute)


def _boot_first_that_fits(scheduler: Scheduler, requests: Sequence[Request], name: str) -> Decision:
    refusals = []
    for request in requests:
        (decision,) = scheduler.boot(request, [name])
        if decision.host:
            return decision
        refusals.append(decision)
    return refusals[0]


def _group_of(properties: Properties) -> ScalingGroup | None:
    named = properties.raw("ScalingGroupId")
    return named.resource if isinstance(named, Identifier) and isinstance(named.resource, ScalingGroup) else None


def _adopted(enable: Properties) -> int:
    """Instances that exist already count towards the size of the group."""
    instances = reveal(enable.raw("InstanceIds"))
    if isinstance(instances, Unknown):
        raise (enable.location / "InstanceIds").blame(cannot_tell(instances))
    return len(instances) if isinstance(instances, list) else 0


def _configuration(enable: Properties, group: ScalingGroup) -> list[Properties]:
    named = enable.raw("ScalingConfigurationId")
    settings = settings_behind(named, enable) if named else group.configuration and enable.borrow(group.configuration)
    if named and not settings:
        cause = "the scaling configuration is not one of this stack, so its instance type is not known"
        raise (enable.location / "ScalingConfigurationId").blame(CannotTell(cause))
    layers = [settings] if settings else []
    if (source := settings or enable.borrow(group.properties)).raw("InstanceId"):
        layers += settings_of_instance(source, "InstanceId")
    if not layers and not group.properties.raw("LaunchTemplateId"):
        raise enable.location.fault("the group has no scaling configuration yet; name one in ScalingConfigurationId")
    return layers
