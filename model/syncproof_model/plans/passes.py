"""A task's uses as the work of a trace. A task that tests depth early and writes it late is a render pass."""

from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from ..documents import Mode, ResolvedUse
from ..documents.ranges import common_spans

_EARLY, _LATE = "EARLY_FRAGMENT_TESTS", "LATE_FRAGMENT_TESTS"
_TESTS = frozenset({_EARLY, _LATE})
Uses = tuple[ResolvedUse, ...]


@cache
def tests_depth(mode: Mode) -> bool:
    return mode.stages <= _TESTS and not mode.concurrent


def split_stores(uses: Sequence[ResolvedUse]) -> tuple[Uses, Uses]:
    """All that a task does before its store operations, and those.

    What comes before a pass need only be ordered with its load, in the early tests, and what comes after it with its
    store, in the late ones (`renderpass-load-operations`, `renderpass-store-operations`).
    """
    attachments: dict[object, list[ResolvedUse]] = {}
    for use in uses:
        if tests_depth(use.mode):
            attachments.setdefault((use.resource, use.previous, use.spans), []).append(use)
    if not attachments:
        return tuple(uses), ()
    rest, stores = list(uses), []
    for tests in attachments.values():
        first = tests[0]
        if not (modes := _load_and_store(*[use.mode for use in tests])):
            continue
        kept = []
        for use in rest:
            if use.resource != first.resource or not _overlap(use, first):
                kept.append(use)
            elif use.mode.stages == {"FRAGMENT_SHADER"} and not use.mode.writes:
                kept.append(replace(use, mode=_as_input(use.mode)))
            elif use not in tests:
                break
        else:
            rest = [*kept, replace(first, mode=modes[0])]
            stores.append(replace(first, mode=modes[1]))
    return tuple(rest), tuple(stores)


def _overlap(one: ResolvedUse, other: ResolvedUse) -> bool:
    return one.previous == other.previous and (one.spans == other.spans or bool(common_spans(one.spans, other.spans)))


@cache
def _load_and_store(*modes: Mode) -> tuple[Mode, Mode] | None:
    kinds = {kind for mode in modes for kind in mode.reads | mode.writes}
    if (_LATE, "DEPTH_STENCIL_ATTACHMENT_WRITE") not in kinds or all(stage != _EARLY for stage, _ in kinds):
        return None
    layout = next((mode.layout for mode in modes if mode.layout), None)

    def part(stage: str) -> Mode:
        reads = frozenset(kind for mode in modes for kind in mode.reads if kind[0] == stage)
        writes = frozenset(kind for mode in modes for kind in mode.writes if kind[0] == stage)
        access = tuple(sorted(name for _, name in reads | writes))
        plain = Mode(stage, access, layout, modes[0].aspects, False, frozenset({stage}), reads, writes, False)
        is_implied = all(mode.any_layout for mode in modes)
        return replace(plain, leaves="as they were", any_layout=True) if is_implied else plain

    needs_contents = any(mode.needs_contents for mode in modes) and not any(mode.clears for mode in modes)
    return replace(part(_EARLY), attachment="load", needs_contents=needs_contents), replace(
        part(_LATE), attachment="store"
    )


@cache
def _as_input(mode: Mode) -> Mode:
    return replace(mode, attachment="input")
