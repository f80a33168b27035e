"""A top-level stack: a template with its environment, planned or placed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from scheduler.engine.scheduler import Scheduler
from scheduler.errors import BadInput
from scheduler.model.cloud import Cloud
from scheduler.model.decision import Decision
from scheduler.orchestration.environment import Environment
from scheduler.orchestration.factory import Factory
from scheduler.orchestration.options import StackOptions
from scheduler.orchestration.resource import Resource, Run, Site
from scheduler.orchestration.stack import Stack
from scheduler.orchestration.values import Rejection, for_display
from scheduler.sources.document import Document


@dataclass(frozen=True)
class StackResult:
    """Nested stacks are included throughout."""

    servers: list[Decision]  # in the order of creation
    resources: dict[str, int]  # count by type
    order: list[tuple[str, str]]  # path and type; a group or a nested template comes before its members
    outputs: dict[str, object]  # of the top template, as plain JSON data
    not_simulated: dict[str, int]  # count by type


class Deployment:
    """With a scheduler it places servers, and so changes the scheduler's cloud. Without one it changes nothing."""

    def __init__(
        self, document: Document, options: StackOptions, cloud: Cloud | None, scheduler: Scheduler | None
    ) -> None:
        self._environment = Environment(options.environments)
        factory = Factory(self._environment, options.template_dir)
        self._template = factory.parse(document)
        run = Run(options, cloud, scheduler, factory.instantiate)
        self._stack = Stack(Site(run, self._environment.registry, (document.path,)))

    def apply(self, parameters: Mapping[str, object]) -> StackResult:
        """Create the stack, or bring the one that was created to new parameter values."""
        try:
            self._stack.apply(self._template, self._environment.bind(self._template, parameters))
            resources = list(_flatten(self._stack.resources.values()))
            for resource in resources:
                resource.finish()
            outputs = {name: self._show_output(name) for name in self._template.outputs}
        except RecursionError:
            raise self._template.location.fault("values or conditions are nested too deeply") from None
        return StackResult(
            servers=[decision for resource in resources for decision in resource.decisions()],
            resources=_count_by_type(resources),
            order=[(resource.site.path, resource.site.type) for resource in resources],
            outputs=outputs,
            not_simulated=_count_by_type(resource for resource in resources if not resource.is_simulated),
        )

    def delete(self) -> None:
        self._stack.delete()

    def _show_output(self, name: str) -> object:
        try:
            with self._template.location / self._template.spell("outputs") / name:
                return for_display(self._stack.output(name))
        except Rejection:
            raise
        except BadInput as error:  # Heat creates the stack all the same
            return f"<failed: {error.cause}>"


def plan_stack(document: Document, options: StackOptions, cloud: Cloud | None = None) -> StackResult:
    """What the template creates, and in which order. A cloud is read only for its availability zones."""
    return Deployment(document, options, cloud, None).apply(options.parameters)


def create_stack(document: Document, options: StackOptions, scheduler: Scheduler) -> StackResult:
    """Place the template's servers one by one. A server that is refused is recorded, and the rest still go on."""
    return Deployment(document, options, scheduler.cloud, scheduler).apply(options.parameters)


def _flatten(resources: Iterable[Resource]) -> Iterator[Resource]:
    for resource in resources:
        yield resource
        yield from _flatten(resource.members())


def _count_by_type(resources: Iterable[Resource]) -> dict[str, int]:
    return dict(Counter(resource.site.type for resource in resources))
