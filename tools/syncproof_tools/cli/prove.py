"""`syncproof prove`."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import typer

from syncproof_conformance.theorems import THEOREMS
from syncproof_model.documents import InvalidInput
from syncproof_model.theorems import Counterexample, Proof, Report, Theorem, prove

from .common import JsonOption
from .output import print_json, say

_GROUPS = ", ".join(dict.fromkeys(theorem.group for theorem in THEOREMS))


def command(
    names: Annotated[list[str] | None, typer.Argument(help=f"Only these theorems, or these groups: {_GROUPS}.")] = None,
    fail_fast: Annotated[bool, typer.Option("--fail-fast", help="Stop at the first theorem that fails.")] = False,
    json: JsonOption = False,
) -> None:
    """Prove the theorems with z3, and show that each one fails when its rule is weakened."""
    chosen, proofs = _named(names) if names else THEOREMS, []
    for proof in map(prove, chosen):
        proofs.append(proof)
        if not json:
            heading, *details = _describe(proof)
            say(heading, *(f"    {line}" for line in details), "")
        if fail_fast and not proof.ok:
            break
    proved = [proof for proof in proofs if proof.ok]
    report = Report(len(proved) == len(chosen), tuple(proofs))
    if json:
        print_json(report)
    else:
        bounded = sum(proof.bound is not None for proof in proved)
        say(f"{len(proved)} of {len(chosen)} theorems proved, {bounded} of them with a bound.")
    if not report.ok:
        raise typer.Exit(1)


def _named(names: Sequence[str]) -> Sequence[Theorem]:
    for name in names:
        if not any(name in (theorem.name, theorem.group) for theorem in THEOREMS):
            raise InvalidInput(f"there is no theorem or group {name!r}; the groups are {_GROUPS}")
    return [theorem for theorem in THEOREMS if theorem.name in names or theorem.group in names]


def _describe(proof: Proof) -> Iterator[str]:
    yield f"{'proved' if proof.ok else 'FAILED'}  {proof.name}"
    yield proof.sentence
    yield f"for: {proof.scope}"
    if proof.bound:
        yield f"bound: {proof.bound}"
    yield f"premises cannot hold: {'; '.join(proof.vacuous)}" if proof.vacuous else "premises can hold"
    if proof.refuted:
        yield f"false: {_outcome(proof.refuted)}"
    for example in proof.counterexamples:
        yield f"if {example.weakened}:"
        yield f"    {_outcome(example)}"


def _outcome(example: Counterexample) -> str:
    if example.breaks is None:
        return "z3 finds no counterexample, though there must be one"
    values = "; ".join(f"{label} = {value}" for label, value in example.values.items())
    return f'counterexample to "{example.breaks}" ({values})'
