"""Theorems about the waits that the compiler never plans. They run its `elision` on unknown positions.

An execution is seen at one instant, as the *progress* of each timeline: the latest position that is complete. A clock
is *true* if it is nowhere ahead of that. Timelines here are the queues, the host, and one timeline of outside work for
each queue.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from unittest.mock import patch

from syncproof.compiler.optimizations import elision
from syncproof.compiler.optimizations.elision import Offer
from syncproof_model.smt.logic import Term, Value, all_of, any_of, both, either, equal, implies, total
from syncproof_model.theorems.paths import Path, claim_of_code, value_of
from syncproof_model.theorems.proving import Claim, theorem
from syncproof_model.theorems.symbols import Model, at_most, less, pick, same, times

_QUEUES = 3
_TIMELINES = range(2 * _QUEUES + 1)
_HOST = _QUEUES
_BOUND = f"{_QUEUES} queues"

Clock = Sequence[Value]


def _claim(m: Model, name: str, given: Sequence[Term], holds: Callable[[Path], Term]) -> Claim:
    def with_few_paths(path: Path) -> Term:
        with patch.dict(vars(elision), path.extremes()):
            return holds(path)

    return claim_of_code(m, name, given, with_few_paths)


def _any_clock(m: Model, name: str = "") -> Clock:
    return [
        m.integer(f"{name} of timeline {timeline}" if name and timeline < _QUEUES else "") for timeline in _TIMELINES
    ]


def _terms(clock: Iterable[Any]) -> Clock:
    return list(map(value_of, clock))


def _is_true(clock: Clock, progress: Clock) -> Term:
    return all_of(at_most(*pair) for pair in zip(clock, progress, strict=True))


def _is_join(clock: Clock, *parts: Clock) -> Term:
    return all_of(
        both(*(at_most(each, at) for each in of_parts), any_of(equal(each, at) for each in of_parts))
        for at, *of_parts in zip(clock, *parts, strict=True)
    )


@theorem(
    "any positions, frame lengths, frames in flight and ages; each claim is one way in which a clock is made",
    bound=_BOUND,
    one_more_in_flight="the host runs one frame further ahead than the plan says",
    one_kind="a clock is carried over from a frame of another kind",
)
def clocks_are_true_across_queues_and_frames(m: Model) -> Iterator[Claim]:
    """What the compiler infers to be complete, through other queues and earlier frames, is complete."""
    progress, length, in_flight = _any_clock(m, "progress"), m.natural("frame length"), m.natural("frames in flight")

    def end_of_frame(age: Value) -> Value:
        return total(times(times(-1, age), length), length, -1)

    def starts_true(path: Path) -> Term:
        clock = _terms(elision.at_frame_start(_QUEUES, *path.numbers([length, in_flight])))
        known = [*[end_of_frame(in_flight)] * _QUEUES, end_of_frame(1), *[0] * _QUEUES]
        return both(_is_true(clock, progress), _is_join(clock, known))

    waited_for = end_of_frame(total(in_flight, int(m.weakened("one_more_in_flight"))))
    by_the_host = _is_true([*[waited_for] * _QUEUES, -1, *[0] * _QUEUES], progress)
    yield _claim(m, "at the start of a frame", [less(0, length), less(0, in_flight), by_the_host], starts_true)

    known, other, position = _any_clock(m), _any_clock(m), m.integer()

    def signals_truly(path: Path) -> Term:
        def of(timeline: int) -> Term:
            offer = elision.signalled(path.numbers(known), timeline, path.number(position))
            brings = _terms(offer.brings)
            is_exact = _is_join(brings, [position if each == timeline else known[each] for each in _TIMELINES])
            is_true = implies(at_most(position, progress[timeline]), _is_true(brings, progress))
            return both(offer.timeline == timeline, equal(value_of(offer.position), position), is_exact, is_true)

        return all_of(map(of, _TIMELINES))

    def joins_truly(path: Path) -> Term:
        def of(*parts: Clock) -> Term:
            clock = _terms(elision.joined(*map(path.numbers, parts)))
            return both(_is_true(clock, progress), _is_join(clock, *parts))

        return both(of(known), of(known, other), of(known, other, progress))

    yield _claim(m, "once a timeline has signalled", [_is_true(known, progress)], signals_truly)
    yield _claim(m, "after several waits", [_is_true(known, progress), _is_true(other, progress)], joins_truly)

    kinds, distance = [_any_clock(m), _any_clock(m)], m.natural("how far back that frame began")

    def was_true(kind: Clock) -> Term:
        """Of its own frame. What it says of earlier ones may rest on a past that this execution did not have."""
        return all_of(
            implies(at_most(0, kind[q]), at_most(kind[q], total(progress[q], distance))) for q in range(_QUEUES)
        )

    def carries_truly(earlier: Sequence[Clock]) -> Callable[[Path], Term]:
        def holds(path: Path) -> Term:
            clock = _terms(
                elision.carried(path.numbers(known), list(map(path.numbers, earlier)), _QUEUES, path.number(distance))
            )
            shared = list(known)
            for q in range(_QUEUES if earlier else 0):
                least = pick(less(earlier[0][q], earlier[-1][q]), earlier[0][q], earlier[-1][q])
                shared[q] = pick(at_most(0, least), total(least, times(-1, distance)), known[q])
            return both(_is_true(clock, progress), _is_join(clock, known, shared))

        return holds

    yield _claim(m, "with no earlier frame", [_is_true(known, progress)], carries_truly([]))
    earlier = kinds[:1] if m.weakened("one_kind") else kinds
    yield _claim(
        m, "from an earlier frame", [_is_true(known, progress), any_of(map(was_true, kinds))], carries_truly(earlier)
    )


@theorem(
    "any clocks, needs and signals",
    bound=f"{_BOUND}; needs of two, of all three within the frame, or of one with the host and outside work",
    short_offer="a signal may come before what is needed",
)
def the_fewest_waits_meet_every_need(m: Model) -> Iterator[Claim]:
    """After the waits that the compiler keeps, all that is needed is complete, and each of those waits adds to that."""
    progress, clock, needed = _any_clock(m), _any_clock(m, "the clock"), _any_clock(m, "the need")
    offers = [_any_clock(m) for _ in _TIMELINES]
    """What the signal that would be waited for on each timeline brings."""

    def in_frame(timeline: int) -> Term:
        return timeline < _QUEUES and at_most(0, needed[timeline])

    def is_offered_so(timeline: int) -> Term:
        """It is at the need, or within the frame perhaps later. It knows only of what came before it."""
        at, brings = offers[timeline][timeline], offers[timeline]
        reaches = both(
            m.unless("short_offer", at_most(needed[timeline], at)),
            either(in_frame(timeline), equal(needed[timeline], at)),
        )
        news = (
            either(
                at_most(brings[other], clock[other]),
                in_frame(timeline) if other >= _QUEUES else timeline < _QUEUES and less(brings[other], at),
            )
            for other in _TIMELINES
            if other != timeline
        )
        return both(reaches, *news)

    def meets(*timelines: int) -> Callable[[Path], Term]:
        def holds(path: Path) -> Term:
            def offer(timeline: int, position: int) -> Offer:
                assert value_of(position) == needed[timeline]
                return Offer(timeline, path.number(offers[timeline][timeline]), path.numbers(offers[timeline]))

            waits, after = elision.meet(
                path.numbers(clock), {timeline: path.number(needed[timeline]) for timeline in timelines}, _QUEUES, offer
            )
            kept = [wait.timeline for wait in waits]
            have_waited = all_of(
                _is_true(known, progress) for known in (clock, *(offers[timeline] for timeline in kept))
            )
            is_complete = both(
                _is_true(_terms(after), progress),
                *(at_most(needed[timeline], progress[timeline]) for timeline in timelines),
            )

            def adds(wait: int) -> Term:
                """Without it, a need is unmet. Waits within the frame are chosen for the needs within it."""
                others = [offers[timeline] for timeline in kept if timeline != wait]

                def is_unmet(timeline: int) -> Term:
                    return all_of(less(known[timeline], needed[timeline]) for known in (clock, *others))

                return any_of(
                    both(is_unmet(timeline), same(in_frame(timeline), in_frame(wait))) for timeline in timelines
                )

            is_exact = _is_join(_terms(after), clock, *(offers[timeline] for timeline in kept))
            return both(implies(have_waited, is_complete), is_exact, len(set(kept)) == len(kept), *map(adds, kept))

        return holds

    def claim(name: str, timelines: Sequence[int], *more: Term) -> Claim:
        return _claim(m, name, [*map(is_offered_so, timelines), *more], meets(*timelines))

    unmet = [less(clock[timeline], needed[timeline]) for timeline in _TIMELINES]
    yield claim("two queues", [0, 1])
    yield claim("a queue, the host and outside work", [0, _HOST, _HOST + 1])
    yield claim("three queues within the frame", [0, 1, 2], *unmet, *map(in_frame, range(_QUEUES)))
