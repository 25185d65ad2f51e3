"""`syncproof prove`."""

from collections.abc import Iterator

import typer

from syncproof_model.theorems import Counterexample, Proof, prove_all

from .common import JsonOption
from .output import print_json, say


def command(json: JsonOption = False) -> None:
    """Prove the model's theorems, and show that each one fails when its rule is weakened."""
    report = prove_all()
    if json:
        print_json(report)
    else:
        for proof in report.theorems:
            heading, *details = _describe(proof)
            say(heading, *(f"    {line}" for line in details), "")
        proved = [proof for proof in report.theorems if proof.ok]
        bounded = sum(proof.bound is not None for proof in proved)
        say(f"{len(proved)} of {len(report.theorems)} theorems proved, {bounded} of them with a bound.")
    if not report.ok:
        raise typer.Exit(1)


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
