"""Why a barrier or a wait is there: what the model finds in the plan without it. That works for anyone's plan."""

import re
from collections.abc import Sequence

from syncproof_model.documents import Barrier, InvalidInput, Plan, ResolvedGraph, Violation, Wait
from syncproof_model.fast import check
from syncproof_model.lint.advice import describe, spelt
from syncproof_model.lint.sites import Site, changed, sites_of

from .wording import counted, entry_facts

_MOST_SHOWN = 10
_NUMBER = r"(\d{1,9})"
_BARRIER = re.compile(
    rf"(?:\$?\.)?(repeat\.)?(?:packets\[)?{_NUMBER}\]?\.(?:commands\[)?{_NUMBER}\]?(?:\.(?:barriers\[)?{_NUMBER}\]?)?"
)
_WAIT = re.compile(rf"(?:\$?\.)?(repeat\.)?(?:packets\[)?{_NUMBER}\]?()(?:\.(?:waits\[)?{_NUMBER}\]?)?")


def find_sites(plan: Plan, place: str, *, waits: bool) -> dict[Site, Barrier | Wait]:
    """`place` is a path as `check` and `lint` print it, or its numbers alone. Without the last one, it means all."""
    what, form = ("wait", "PACKET[.WAIT]") if waits else ("barrier", "PACKET.COMMAND[.ENTRY]")
    items = {site: item for site, _, item in sites_of(plan) if isinstance(item, Wait) == waits}
    if not (match := (_WAIT if waits else _BARRIER).fullmatch(place)):
        raise InvalidInput(f"{place!r} is not of the form {form}, nor a path as `check` and `lint` print it")
    packets = "$.repeat.packets" if match[1] else "$.packets"
    numbers = [int(number) if number else None for number in match.groups()[1:]]
    found = {
        site: item
        for site, item in items.items()
        if [site.packets, site.packet, site.command] == [packets, *numbers[:2]] and numbers[2] in (None, site.position)
    }
    if not found:
        nearest = min(items, key=lambda site: abs(site.packet - int(match[2])), default=None)
        raise InvalidInput(f"the plan has no {what} at {place}" + f"; there is one at {nearest}" * bool(nearest))
    return found


def explain_sites(graph: ResolvedGraph, plan: Plan, items: dict[Site, Barrier | Wait]) -> list[str]:
    lines = []
    for site, item in items.items():
        facts = entry_facts(item) if isinstance(item, Barrier) else [("stages", spelt(item.stages))]
        lines += [f"{site}: {describe(item)}", *(f"  {name}: {value}" for name, value in facts)]

    # An empty entry or a wait for 0 does nothing, and leaves every other place as it was.
    blank = {site: Barrier() if isinstance(item, Barrier) else Wait(item.queue, 0) for site, item in items.items()}
    known = {_fault(violation) for violation in check(graph, plan).violations}
    broken = [found for found in check(graph, changed(plan, blank)).violations if _fault(found) not in known]
    it = "it" if len(items) == 1 else "them"
    if broken:
        lines += what_breaks(it, broken)
    elif known:
        lines.append(f"The plan is wrong already, and nothing new breaks without {it}. Fix what `check` finds first.")
    else:
        lines.append(f"Nothing breaks without {it}. `syncproof lint` finds all that can go together.")
    return lines


def what_breaks(it: str, broken: Sequence[Violation]) -> list[str]:
    lines = [f"  {found.rule}: {found.message}{_related(found)}" for found in broken[:_MOST_SHOWN]]
    return [f"Without {it}:", *lines, *[f"  and {len(broken) - _MOST_SHOWN} more"] * (len(broken) > _MOST_SHOWN)]


def _fault(violation: Violation) -> object:
    return violation.rule, violation.tasks, violation.resource, violation.place, violation.ranges


def _related(violation: Violation) -> str:
    return f" (and {counted(violation.related, 'more finding')} with this cause)" if violation.related else ""
