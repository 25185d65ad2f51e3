"""Phrases that `explain`, `lint`, `view` and the exports share."""

from collections.abc import Iterable, Sequence

from syncproof.compiler import Reason
from syncproof_model.documents import Barrier, Plan, Region
from syncproof_model.documents.ranges import describe_region
from syncproof_model.lint.advice import spelt

_MOST_REGIONS = 4


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def figure(number: float) -> str:
    return f"{number:,}" if isinstance(number, int) else f"{number:,.2f}".rstrip("0").rstrip(".")


def byte_size(size: int) -> str:
    """Such as `1.5 MiB`."""
    power = min(max(size.bit_length() - 1, 0) // 10, 6)
    return f"{figure(size * 100 // 1024**power / 100)} {('B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB')[power]}"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column is set left and the rest right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows]


def describe_regions(regions: Sequence[Region]) -> str:
    """Empty for a whole resource."""
    more = f" and {len(regions) - _MOST_REGIONS} more" if regions[_MOST_REGIONS:] else ""
    return "; ".join(map(describe_region, regions[:_MOST_REGIONS])) + more


def describe_reasons(reasons: Iterable[Reason]) -> list[str]:
    others = {"after": "named in `after`", "version": "a version is produced, then consumed"}
    return [
        others.get(reason.kind) or f"{reason.kind} on {reason.resource!r} {describe_regions(reason.regions)}".rstrip()
        for reason in reasons
    ]


def entry_facts(entry: Barrier) -> list[tuple[str, str]]:
    facts = [
        ("source", f"{spelt(entry.src_stages)} / {spelt(entry.src_access)}"),
        ("destination", f"{spelt(entry.dst_stages)} / {spelt(entry.dst_access)}"),
    ]
    if entry.old_layout != entry.new_layout:
        facts.append(("layout", f"{entry.old_layout} -> {entry.new_layout}"))
    if entry.src_family != entry.dst_family:
        facts.append(("family", f"{entry.src_family} -> {entry.dst_family}"))
    return facts


def queues_of(plan: Plan) -> dict[str, str]:
    """For each task that the plan runs, its queue in the first frame."""
    packets = (*plan.recovery, *plan.packets)
    return {command.task: packet.queue for packet in packets for command in packet.commands if command.task}
