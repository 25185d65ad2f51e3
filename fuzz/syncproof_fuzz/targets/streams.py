"""Streams of Vulkan calls: right ones pass, the engines agree on mutants, and nonsense never crashes either."""

from collections.abc import Sequence

from syncproof_model.documents import InvalidInput, encode
from syncproof_model.recordings import check_calls

from ..choices import Choices, Seeded, Taped
from ..features import Features
from ..implementation import Implementation
from ..reach import Reached
from ..streams import Line
from ..streams.generate import right_program
from ..streams.mutations import damaged, mutated
from ..trial import SEEDS, Failure, Trial, failed

VARIANTS = ("right", "mutated", "damaged")


def trial(choices: Choices, features: Features) -> Trial:
    variant, seed, taped = choices.pick(VARIANTS), choices.below(SEEDS), Taped(choices)
    right_program(taped)
    return Trial(target="streams", variant=variant, seed=seed, tape=tuple(taped.made))


def judge(trial: Trial, implementation: Implementation, reached: Reached) -> Failure | None:
    lines, choices, change = right_program(Taped(None, trial.tape)).lines, Seeded(trial.seed), ""
    if trial.variant == "mutated":
        change, lines = mutated(choices, lines)
    for _ in choices.repeat(1, 3, 40) if trial.variant == "damaged" else ():
        lines = damaged(choices, lines)
    try:
        why = _objection(lines, trial.variant, change, reached)
    except InvalidInput as error:
        why = "" if trial.variant == "damaged" else f"a valid stream is refused: {error}"
    return failed(trial, "wrong", why, calls=tuple(lines)) if why else None


def _objection(lines: Sequence[Line], variant: str, change: str, reached: Reached) -> str:
    quick, solved = check_calls(lines), check_calls(lines, engine="z3")
    encode((quick, solved))
    reached.update(("stream", variant, change, found.rule) for found in quick.violations)
    said = [", ".join(sorted({found.rule for found in verdict.violations})) or "ok" for verdict in (quick, solved)]
    if quick.ok != solved.ok and variant != "damaged":
        return f"the fast engine says {said[0]}, and z3 says {said[1]}"
    if variant == "right" and not quick.proved:
        return f"a program that is right by construction is not proved: {(*quick.violations, *quick.unchecked)[0]}"
    return ""
