"""Tasks and their uses, with the default features only."""

from collections.abc import Sequence

from msgspec.structs import replace

from syncproof_model.documents import Capability, Region, Resource, Task, Topology, Use
from syncproof_model.documents.ranges import aspects_of, common_spans, spans_of
from syncproof_model.tables.layouts import GENERAL

from ..census import use_name
from ..choices import Choices
from .regions import region, region_fields
from .roles import CAPABILITIES, Role, layouts_for, roles_for
from .style import Style

_OTHER_TEST = {"EARLY_FRAGMENT_TESTS": "LATE_FRAGMENT_TESTS", "LATE_FRAGMENT_TESTS": "EARLY_FRAGMENT_TESTS"}
_ORDINARY = 16
"""Where more tasks than this are allowed, the list runs on for longer too."""
_WHOLE = Region()


def tasks(
    choices: Choices, style: Style, resources: Sequence[Resource], topology: Topology, most: int
) -> tuple[Task, ...]:
    maker = _TaskMaker(choices, style, resources, topology)
    return tuple(maker.task(number) for number in choices.repeat(min(2, most), most, 92 if most <= _ORDINARY else 98))


class _TaskMaker:
    """Remembers what earlier tasks did to each resource, so that later ones can do something close to it."""

    def __init__(self, choices: Choices, style: Style, resources: Sequence[Resource], topology: Topology) -> None:
        self._choices, self._style, self._topology = choices, style, topology
        self._live = list(resources)
        self._regions: dict[str, list[Region]] = {resource.id: [] for resource in resources}
        self._last_role: dict[str, Role] = {}

    def task(self, number: int) -> Task:
        choices, style = self._choices, self._style
        if style.phased and number and len(self._live) > 1 and choices.chance(45):
            del self._live[0]
        uses: list[Use] = []
        needs: set[Capability] = set()
        for _ in choices.repeat(not choices.chance(style.after // 3), 4, style.further_use):
            resource = choices.pick(self._live[:2] if style.phased else self._live)
            role = self._role(resource)
            if added := self._fitted(self._use(resource, role), resource, uses):
                uses += added
                needs.add(role.need)
        if len(needs) > 1 or not needs:
            needs = needs - {"transfer"} or {choices.pick(CAPABILITIES)}
        able = [queue.id for queue in self._topology.queues if needs <= queue.capabilities]
        implied = style.features.shorthand and not style.features.runnable and choices.chance(10)
        earlier = choices.repeat(0, min(number, 2), style.after)
        return Task(
            f"t{number}",
            tuple(uses),
            needs=() if implied else tuple(sorted(needs)),
            after=tuple(sorted({f"t{number - 1 - choices.below(number)}" for _ in earlier})),
            cost=choices.pick((1, 1, 1, 3, 10, 50)),
            queue=able[-1 - choices.below(len(able))] if choices.chance(style.pinned) else None,
        )

    def _role(self, resource: Resource) -> Role:
        choices, style = self._choices, self._style
        last = self._last_role.get(resource.id)
        if last and choices.chance(10 + style.concurrent // 2):
            return last
        writes = choices.chance(style.writes if last or resource.lifetime == "imported" else 90)
        aspects, features = aspects_of(resource), style.features
        roles = roles_for(resource.kind, aspects, writes, features)
        roles = roles or roles_for(resource.kind, aspects, not writes, features)  # all the others may be declined
        role = self._last_role[resource.id] = choices.pick(roles)
        return role

    def _use(self, resource: Resource, role: Role) -> Use:
        choices, style = self._choices, self._style
        part = _WHOLE
        if choices.chance(style.ranged):
            part = region(choices, style.features, resource, self._regions[resource.id])
            self._regions[resource.id].append(part)
        layout = None
        if resource.format and choices.chance(style.named_layout):
            layout = choices.pick(layouts_for(part.aspects or aspects_of(resource), role.access, style.features))
        concurrent = choices.chance(style.concurrent if role.writes else style.concurrent // 5)
        return Use(
            resource.id,
            role.stage,
            role.access,
            layout,
            concurrent=concurrent and (role.stage.endswith("SHADER") or not style.features.runnable),
            partial=role.writes and choices.chance(style.partial),
            **region_fields(part),
        )

    def _fitted(self, use: Use, resource: Resource, others: list[Use]) -> list[Use]:
        """`use` as it can stand beside the task's other uses: no barrier runs inside a task to change a layout."""
        features = self._style.features
        same = [other for other in others if other.resource == use.resource]
        if same and not features.repeated_uses:
            return []
        spans = spans_of(resource, use) if same else ()
        overlapping = [other for other in same if common_spans(spans_of(resource, other), spans)]
        if overlapping and features.runnable:
            return []
        if overlapping and resource.format:
            unnamed = features.rare_uses and not any(other.layout for other in overlapping)
            if not (unnamed or all(other.layout == GENERAL for other in overlapping)):
                return []
            use = replace(use, layout=None if unnamed else GENERAL)
        if use.stage in _OTHER_TEST and (features.runnable or self._choices.chance(70)):
            other = replace(use, stage=_OTHER_TEST[use.stage])
            return [use] if features.declines(use_name("depth", other.stage, other.access)) else [use, other]
        return [use]
