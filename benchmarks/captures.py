"""Takes synchronization out of real programs' recordings, and reports what each engine catches.

python -m benchmarks.captures FOLDER [--mutants N] [--only NAME]

The folder holds NAME/calls.jsonl, as GFXReconstruct writes it. Each program is judged as it is, without any of its
barrier calls, and with single barriers, waits and subpass dependencies dropped or weakened. A mutant is caught when it
has a finding on a resource, semaphore or event that had none. Programs synchronize more than they must, so many mutants
are right. z3 judges a large recording only in slices around the fast engine's findings; those are counted apart.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

from syncproof_fuzz.streams.mutations import BARRIER_CALLS, name_of, weakenings
from syncproof_model.calls import open_recording
from syncproof_model.documents import Unavailable
from syncproof_model.recordings import check_calls
from syncproof_model.trace.findings import is_race

ENGINES = ("fast", "z3")
_BINARIES = {"pCode", "pData"}


def load(path):
    """The calls, with the shaders that they name read in."""
    with open_recording(path) as recording, path.open(encoding="utf-8") as file:

        def with_binaries(fields):
            named = (name for name in _BINARIES.intersection(fields) if isinstance(fields[name], str))
            return fields | {name: recording.binary(fields[name]) for name in named}

        return [line for text in file if "function" in (line := json.loads(text, object_hook=with_binaries))]


def subject_of(violation):
    """Past a resource's first race the engines differ in which further pairs they name, so only subjects compare."""
    return violation.name.split(":")[1]


class Judge:
    """One engine's view of one program."""

    def __init__(self, lines, engine, timeout):
        self._engine, self._timeout = engine, timeout
        verdict = check_calls(lines, engine, timeout=timeout)
        self.is_whole = not any("slices" in gap.reason for gap in verdict.unchecked)
        self.findings = len(verdict.violations)
        self._at_fault = set(map(subject_of, verdict.violations))

    def rules(self, lines, *, only_new=True):
        """None if z3 runs out of time."""
        try:
            violations = check_calls(lines, self._engine, timeout=self._timeout).violations
        except Unavailable:
            return None
        return [found.rule for found in violations if not (only_new and subject_of(found) in self._at_fault)]


def sample(lines, most, seed):
    """Up to `most` mutations of each kind. A call that is made in every frame is as likely as any other call."""
    kinds = defaultdict(list)
    for mutation in weakenings(lines):
        kinds[mutation.kind].append(mutation)
    return [each for found in kinds.values() for each in Random(seed).sample(found, min(most, len(found)))]


def _tally_of(rules):
    return "time-out" if rules is None else f"{len(rules)} ({sum(map(is_race, rules))})"


def score(name, lines, arguments, tally):
    judges = [Judge(lines, engine, arguments.timeout) for engine in ENGINES]
    bare = [line for line in lines if name_of(line) not in BARRIER_CALLS]
    races = [judge.rules(bare, only_new=False) for judge in judges]
    cells = [len(lines), judges[0].findings, judges[1].findings, "whole" if judges[1].is_whole else "slices"]
    cells += [len(lines) - len(bare), *map(_tally_of, races)]
    print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)
    for mutation in sample(lines, arguments.mutants, arguments.seed):
        quick, solved = (judge.rules(mutation.applied_to(lines)) for judge in judges)
        counts = tally[mutation.kind]
        counts.update(mutants=1, fast=bool(quick))
        if solved is not None and judges[1].is_whole:
            counts.update(compared=1, z3=bool(solved), disagreements=bool(quick) != bool(solved))
            if bool(quick) != bool(solved):
                call = lines[mutation.line]["index"]
                print(f"{name}, {mutation.kind} in call {call}: fast {quick}, z3 {solved}", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mutants", type=int, default=10, help="of each kind, for each program")
    parser.add_argument("--only", action="append", help="a program's name; it may be repeated")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=120, help="seconds that z3 may take over one recording")
    arguments = parser.parse_args()
    if not (paths := sorted(arguments.folder.glob("*/calls.jsonl"))):
        parser.error(f"{arguments.folder} has no NAME/calls.jsonl")

    tally = defaultdict(Counter)
    print("| Program | Calls | Findings, fast | z3 | z3 judges | Barrier calls | Without them (races), fast | z3 |")
    print("| --- " * 8 + "|")
    for path in paths:
        if path.parent.name in (arguments.only or [path.parent.name]):
            score(path.parent.name, load(path), arguments, tally)
    print("\n| Mutation | Mutants | Fast engine catches | Judged whole by z3 | z3 catches | Disagreements |")
    print("| --- " * 6 + "|")
    for kind, counts in sorted(tally.items()):
        columns = (counts[column] for column in ("mutants", "fast", "compared", "z3", "disagreements"))
        print(f"| {kind} | {' | '.join(map(str, columns))} |")
    sys.exit(any(counts["disagreements"] for counts in tally.values()))


if __name__ == "__main__":
    main()
