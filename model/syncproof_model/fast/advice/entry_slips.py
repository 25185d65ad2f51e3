"""Guesses that one barrier entry has the wrong masks, range, resource, layouts, families or place."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations, islice

from msgspec.structs import replace

from ...documents import HOST_QUEUE, Barrier, Edit, Place, Region, ResolvedUse, Resource
from ...documents.ranges import Span, Spans, aspect_at, common_spans, merge_spans, regions_of, without_spans
from ...tables.layouts import UNDEFINED, allows
from ..search import Finding
from .barrier_repairs import cells_of, holding_back, mended, onward_from, over, waiting_for, with_stages
from .draft import ANY_RESOURCE, Draft, Spot, position
from .slips import MOVING, ONE_FIELD, REMOVING, Slip, anchor_of, around, between, blamed, cost_of_changing, in_turns
from .state_repairs import bare, wanted_layout
from .wait_repairs import leading_to

_MOST_OF_OTHERS = 40
"""How many entries on other resources are looked at, for one that was meant for this."""
_MOST_GAPS = 6
_WHOLE = {"mips": None}, {"layers": None}, {"aspects": ()}


def _setting(draft: Draft, spot: Spot, entry: Barrier) -> Iterator[Slip]:
    """The entry alone; and where it is half a transfer, both halves."""
    old = draft.entry(spot)
    if entry == old:
        return
    yield Slip(cost_of_changing(old, entry), (spot.set_to(entry),))
    if old.src_family != old.dst_family and bare(old) != bare(entry):
        for other in around(draft, spot.place, None, old.resource):
            if draft.packet(other.place).queue != draft.packet(spot.place).queue and bare(
                twin := draft.entry(other)
            ) == bare(old):
                masks = {name: getattr(twin, name) for name in ("src_stages", "src_access", "dst_stages", "dst_access")}
                yield Slip(ONE_FIELD, (spot.set_to(entry), other.set_to(replace(entry, **masks))))
                return


def _suspects(draft: Draft, finding: Finding) -> list[Spot]:
    """Entries on the finding's resource."""
    name = draft.resource(finding).id
    if finding.lacks_dependency:
        near = between(draft, finding, [name])
    else:
        near = [] if finding.text else around(draft, anchor_of(draft, finding), None, name)
    return [spot for spot in dict.fromkeys(blamed(draft, finding) + near) if draft.entry(spot).resource == name]


# Ranges and resources


def of_ranges(draft: Draft, finding: Finding, others: Sequence[Finding]) -> Iterator[Slip]:
    if finding.index is None or draft.resource(finding).kind == "domain":
        return
    lacking = merge_spans(span for other in others if other.index == finding.index for span in other.spans)
    suspects = _suspects(draft, finding)
    yield from in_turns(_other_ranges(draft, spot, lacking, finding, others) for spot in suspects[:4])


def _other_ranges(
    draft: Draft, spot: Spot, lacking: list[Span], finding: Finding, others: Sequence[Finding]
) -> Iterator[Slip]:
    entry, resource = draft.entry(spot), draft.resource(finding)
    named = cells_of(resource, entry)
    if resource.lifetime == "double_buffered":
        yield from _setting(draft, spot, replace(entry, previous=not entry.previous))
    used = [merge_spans(use.spans) for _, use in _uses_near(draft, spot.place, finding.index)]
    unmatched = (
        each for each in (finding, *others) if (each.rule, each.index) == ("ownership.unmatched", finding.index)
    )
    spots = [other for each in islice(unmatched, _MOST_GAPS) for other in blamed(draft, each)]
    halves = map(draft.entry, spots + around(draft, spot.place, None, resource.id))
    choices = [cells_of(resource, half) for half in halves if half.src_family == entry.src_family != entry.dst_family]
    if named:
        elsewhere = (cells for cells in used if not common_spans(cells, tuple(named)))
        choices += [cells for cells in elsewhere if common_spans(cells, tuple(finding.spans))]
        choices += [merge_spans(named + lacking), lacking, *used, list(without_spans(tuple(named), lacking))]
    else:  # out of bounds, which counts as all of it: so no finding says what is needed
        shared = [common_spans(one, tuple(other)) for one, other in combinations(used[:4], 2)]
        cut_back = [cells_of(resource, replace(entry, **whole)) for whole in _WHOLE]
        choices += sorted([*shared, *used, *cut_back], key=lambda cells: sum(end - start for start, end in cells))
    choices.append(cells_of(resource, over(entry, Region())))
    for cells in dict.fromkeys(map(tuple, choices)):
        is_fair = not named or _may_gain(draft, entry, without_spans(cells, named), finding)
        if cells and is_fair and list(cells) != named and len(regions := regions_of(resource, cells)) == 1:
            is_exact = not named or entry.src_family != entry.dst_family or not without_spans(cells, named + lacking)
            for slip in _setting(draft, spot, over(entry, regions[0])):
                yield slip if is_exact else slip._replace(cost=REMOVING)


def _may_gain(draft: Draft, entry: Barrier, cells: Spans, finding: Finding) -> bool:
    """An entry that was not made for the task at fault is left alone; one that was gets no more than that task uses."""
    later = finding.later
    if not cells or entry.src_family != entry.dst_family or finding.rule == "barrier.range":
        return True
    if not (later and later.role.mode):
        return not without_spans(cells, finding.spans)
    used = (span for use in draft.graph.uses[later.step.task] if use.resource == finding.index for span in use.spans)
    return holding_back(entry, later, memory=True) == entry and not without_spans(cells, used)


def _uses_near(draft: Draft, place: Place, resource: int | None) -> list[tuple[int, ResolvedUse]]:
    """Uses of a resource in the packet of `place`, each with its command's number, the nearest first."""
    graph, number = draft.graph, place.command or 0
    commands = draft.packet(place).commands
    numbers = in_turns([range(number, min(number + 200, len(commands))), range(number - 1, max(number - 200, -1), -1)])
    tasks = ((n, graph.task_index[name]) for n in numbers if (name := commands[n].task))
    return [(n, use) for n, task in tasks for use in graph.own_uses(task) if use.resource == resource][:_MOST_GAPS]


def of_resources(draft: Draft, finding: Finding, others: Sequence[Finding]) -> Iterator[Slip]:
    """An entry that would do the job, if it did not name something else."""
    if finding.index is None or finding.text:
        return
    resource = draft.resource(finding)
    spots = [spot for other in others for spot in blamed(draft, other)]
    if finding.lacks_dependency:
        spots += between(draft, finding, [ANY_RESOURCE], _MOST_OF_OTHERS)
    else:
        gap = anchor_of(draft, finding)
        spots += [spot for queue in draft.queue_ids for spot in around(draft, gap, queue, ANY_RESOURCE)]
    lacking = merge_spans(span for other in others if other.index == finding.index for span in other.spans)
    for spot in dict.fromkeys(spots):
        entry = draft.entry(spot)
        if entry.resource in (None, resource.id) or _named_by(draft, entry).kind != resource.kind:
            continue
        moved = replace(entry, resource=resource.id, previous=finding.previous)
        regions = [] if resource.kind == "domain" else regions_of(resource, lacking)
        for candidate in dict.fromkeys(
            over(moved, region) for region in [*regions[: len(regions) == 1], entry, Region()]
        ):
            if cells_of(resource, candidate) and _could_serve(draft, spot, candidate, finding):
                yield Slip(ONE_FIELD, (spot.set_to(candidate),))


def _named_by(draft: Draft, entry: Barrier) -> Resource:
    return draft.graph.resources[draft.graph.resource_index[entry.resource or ""]]


def _could_serve(draft: Draft, spot: Spot, entry: Barrier, finding: Finding) -> bool:
    if finding.rule.startswith("ownership") and finding.rule != "ownership.unordered":
        return entry.src_family != entry.dst_family
    if not finding.lacks_dependency:
        return entry.old_layout != entry.new_layout
    earlier, later = finding.earlier, finding.later
    assert earlier and later
    flushes = earlier.role.mode and waiting_for(entry, earlier) == entry
    shows = later.role.mode and holding_back(entry, later, memory=True) == entry
    return bool(flushes or shows or not (earlier.role.mode or later.role.mode))


# Layouts and families


def of_states(draft: Draft, finding: Finding, _: Sequence[Finding]) -> Iterator[Slip]:
    if finding.index is None or finding.lacks_dependency:
        return
    suspects = _suspects(draft, finding)
    if finding.rule.startswith(("ownership", "barrier.family")):
        yield from in_turns(_other_families(draft, spot, finding) for spot in suspects)
    if draft.resource(finding).format:
        yield from in_turns(_other_layouts(draft, spot, finding) for spot in suspects)


def _other_layouts(draft: Draft, spot: Spot, finding: Finding) -> Iterator[Slip]:
    entry, resource = draft.entry(spot), draft.resource(finding)
    neighbours = [draft.entry(other) for other in around(draft, spot.place, None, resource.id) if other != spot]
    if finding.text or finding.rule.startswith("ownership"):
        if finding.rule == "barrier.layout":
            actual = [finding.layout] * bool(finding.layout)
            for layout in dict.fromkeys([*actual, *(other.old_layout for other in neighbours), "GENERAL"]):
                if layout and layout != UNDEFINED:
                    yield Slip(ONE_FIELD, (spot.set_to(replace(entry, new_layout=layout)),), uncovers=True)
        for other in neighbours:
            if other.src_family == entry.src_family != other.dst_family == entry.dst_family:
                yield from _setting(
                    draft, spot, replace(entry, old_layout=other.old_layout, new_layout=other.new_layout)
                )
        return
    if finding.loss or not common_spans(finding.spans, tuple(cells_of(resource, entry))):
        return
    later, wanted = finding.later, wanted_layout(draft, finding, finding.later)
    if later and later.entry is not None and later.step.command is not None and spot == draft.spot_of(later):
        yield from _setting(draft, spot, replace(entry, old_layout=finding.layout))
    elif entry.old_layout == entry.new_layout:
        for old in dict.fromkeys([finding.layout or UNDEFINED, UNDEFINED]):
            yield from _setting(draft, spot, replace(entry, old_layout=old, new_layout=wanted))
    else:
        mode, aspect = later and later.role.mode, aspect_at(resource, finding.spans[0][0])
        fitting = [
            each.old_layout for each in neighbours if mode and allows(each.old_layout or "", aspect, mode.access)
        ]
        for new in dict.fromkeys([wanted, *fitting]):
            yield from _setting(draft, spot, replace(entry, new_layout=new))


def _other_families(draft: Draft, spot: Spot, finding: Finding) -> Iterator[Slip]:
    entry, queue = draft.entry(spot), draft.packet(spot.place).queue
    if queue == HOST_QUEUE:
        return
    own = draft.plan.queues[draft.queue_ids.index(queue)].family
    halves = [draft.entry(other) for other in around(draft, spot.place, None, entry.resource)]
    pairs = [(half.src_family, half.dst_family) for half in halves if own in (half.src_family, half.dst_family)]
    for source, destination in dict.fromkeys([*pairs, (None, None)]):
        yield from _setting(draft, spot, replace(entry, src_family=source, dst_family=destination))
    taker = finding.loss.culprit if finding.loss and not finding.loss.pending else None
    if finding.loss and taker and draft.queue_ids[taker.role.queue] == queue and entry.src_family == entry.dst_family:
        acquire = replace(entry, src_family=finding.loss.owner, dst_family=own)
        yield Slip(ONE_FIELD, (spot.set_to(acquire),), uncovers=True)


# Masks


def of_masks(draft: Draft, finding: Finding, others: Sequence[Finding]) -> Iterator[Slip]:
    """One side of one link in a chain."""
    if not finding.lacks_dependency:
        return
    earlier, later = finding.earlier, finding.later
    assert earlier and later
    resource = draft.resource(finding)
    names = [resource.id, None]
    if earlier.alias:
        names.append(draft.graph.resources[earlier.alias.resource.about.index].id)
    spots = list(dict.fromkeys(blamed(draft, finding) + between(draft, finding, names)))
    peers = [other for other in others if other.lacks_dependency and other.index == finding.index] or [finding]
    first, second = draft.queue_ids[earlier.role.queue], draft.queue_ids[later.role.queue]
    for spot in spots:
        entry, queue = draft.entry(spot), draft.packet(spot.place).queue
        if earlier.step and queue == first:
            sources = [each.earlier for each in peers if each.earlier and each.earlier.role.mode]
            sources = [access for access in sources if access.role.queue == earlier.role.queue]
            yield from _setting(draft, spot, reduce(waiting_for, sources, entry))
            yield from _setting(
                draft,
                spot,
                waiting_for(entry, earlier)
                if earlier.role.mode
                else with_stages(entry, "src", onward_from(draft, earlier)),
            )
        if queue == second or second == HOST_QUEUE:
            memory = bool(earlier.role.writes)
            yield from _setting(
                draft,
                spot,
                holding_back(entry, later, memory=memory)
                if later.role.mode
                else with_stages(entry, "dst", leading_to(draft, later)),
            )
    for spot in spots:
        yield from _links(draft, spot, spots)


def _links(draft: Draft, spot: Spot, spots: Sequence[Spot]) -> Iterator[Slip]:
    """Its source gets the stages of a link before it, or its destination those of one after it."""
    entry, queue, here = draft.entry(spot), draft.packet(spot.place).queue, spot.place
    ins, outs = [], []
    for other in spots:
        if draft.packet(other.place).queue == queue and position(other.place) < position(here):
            ins.append(draft.entry(other).dst_stages)
        elif draft.packet(other.place).queue == queue and position(other.place) > position(here):
            outs.append(draft.entry(other).src_stages)
    packets = draft.packets_on(here.packets, queue)
    for packet in [packet for packet in packets if packet.packet <= here.packet][:-3:-1]:
        ins += [wait.stages for _, wait in draft.waits(packet)] + [
            each.stages for each in draft.packet(packet).acquires
        ]
    for packet in [packet for packet in packets if packet.packet >= here.packet][:2]:
        outs += [each.stages for each in (draft.signal(packet), *draft.packet(packet).presents) if each]
    for side, masks in (("src", ins), ("dst", outs)):
        for mask in dict.fromkeys(masks):
            if mask and mask != ("ALL_COMMANDS",):
                yield from _setting(draft, spot, with_stages(entry, side, mask))


# Places


def of_places(draft: Draft, finding: Finding, _: Sequence[Finding]) -> Iterator[Slip]:
    """An entry that stands on the wrong side of a task or of another entry."""
    if finding.index is None or finding.text:
        return
    resource, gap = draft.resource(finding), anchor_of(draft, finding)
    spots = blamed(draft, finding) + around(draft, gap, None, resource.id)
    if finding.lacks_dependency and finding.later:
        spots += around(draft, gap, draft.queue_ids[finding.later.role.queue], None)[:4]
    spots = [spot for spot in dict.fromkeys(spots) if not spot.inserted]
    yield from in_turns(_other_places(draft, spot, finding) for spot in spots)


def _other_places(draft: Draft, spot: Spot, finding: Finding) -> Iterator[Slip]:
    entry, place, resource = draft.entry(spot), spot.place, draft.resource(finding)
    here = place.command or 0
    gaps = [anchor_of(draft, finding)]
    gaps += [draft.after(finding.earlier)] if finding.earlier and finding.earlier.step else []
    numbers = [gap.command or 0 for gap in gaps if (gap.packets, gap.packet) == (place.packets, place.packet)]
    if not numbers and entry.src_family == entry.dst_family and entry.old_layout == entry.new_layout:
        return
    if entry.resource is None and finding.lacks_dependency and mended(entry, resource, finding) != entry:
        numbers = []
    if len(draft.packet(place).commands[here].barriers or ()) > 1:
        numbers += [here, here + 1]  # entries of one call do not chain
    if entry.resource:
        numbers += [n + side for n, _ in _uses_near(draft, place, finding.index)[:3] for side in (0, 1)]
        others = (other.place for other in around(draft, place, None, resource.id)[:4])
        numbers += [(p.command or 0) + side for p in others if p.packet == place.packet for side in (0, 1)]
    for number in dict.fromkeys(numbers):
        gap = Place(place.packet, number, packets=place.packets)
        if number <= len(draft.packet(place).commands):
            new = Spot(replace(gap, entry=len(draft.new_entries(gap))), inserted=True)
            yield Slip(MOVING, (Edit("remove_barrier", place), new.set_to(entry)))


def of_strays(draft: Draft, finding: Finding, _: Sequence[Finding]) -> Iterator[Slip]:
    """An entry that does nothing but harm."""
    for spot in blamed(draft, finding):
        if not spot.inserted:
            yield Slip(REMOVING, (Edit("remove_barrier", spot.place),), finding.rule.startswith("barrier."))
