"""Makes mutmut's changes one at a time in a copy of the tree, and counts those that the tests or a command notice.

python -m benchmarks.mutation --count 500
python -m benchmarks.mutation --prove

A run that is stopped goes on where it was. It exits with 1 if too few mutants are killed.
"""

import argparse
import gc
import hashlib
import signal
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from .killers import Command, Killer
from .mutants import Mutant, mutants_of, sample
from .proofs import EQUIVALENT, GROUPS, Proofs
from .sessions import CONFORM
from .tests import Tests
from .tree import Tree

CODE = (
    *(f"model/syncproof_model/{part}" for part in ("fast", "trace", "plans", "recordings")),
    *(f"reference/syncproof/{part}" for part in ("compiler", "runtime")),
)
TESTS = (
    *(f"tests/{part}" for part in ("model", "recordings", "compiler", "runtime", "oracle", "wording", "pinned")),
    *(f"tests/declared/test_{part}.py" for part in ("tasks", "uses", "stand_ins", "command")),
    *(f"tests/recorder/test_{part}.py" for part in ("layer", "command")),
    *(f"tests/recorder/test_faults_of_{part}.py" for part in ("programs", "examples", "zink")),
    *(f"tests/library/test_{part}.py" for part in ("transfers", "engine_features", "lifetimes", "safety", "variants")),
    *(f"tests/explain/test_{part}.py" for part in ("recordings", "explain", "exports", "lint", "view")),
    *(f"tests/library/test_{part}.py" for part in ("declaring", "mistakes", "running", "swapchain")),
    "tests/calls/test_reading.py",
    "tests/fuzz/test_streams.py",
    *(f"tests/smt/test_{part}.py" for part in ("agreement", "engine")),
    CONFORM,
)


class Result(msgspec.Struct):
    name: str
    line: int
    before: str
    after: str
    killed_by: str | None


def judge(tree: Tree, killer: Killer, mutant: Mutant) -> Result:
    change = mutant.change()
    with tree.changed(mutant.path, change.source):
        killed_by = killer.objection(change)
    return Result(mutant.name, change.line, change.before, change.after, killed_by)


def report(mutants: Sequence[Mutant], first: dict[str, Result], last: dict[str, Result]) -> float:
    """Prints the survivors and a table, and gives the percentage killed."""
    tally: Counter[tuple[str, str]] = Counter()
    for mutant in sorted(mutants, key=lambda mutant: (mutant.path, last[mutant.name].line)):
        result = last[mutant.name]
        if not result.killed_by:
            print(f"{mutant.name}, line {result.line}\n  - {result.before}\n  + {result.after}")
        for row in (str(Path(mutant.path).parent), "all"):
            tally[row, "made"] += 1
            tally[row, "first"] += bool(first[mutant.name].killed_by)
            tally[row, "last"] += bool(result.killed_by)
    print("\n| code | mutants | killed at the first try | killed |\n| --- | --- | --- | --- |")
    for row in sorted({row for row, _ in tally}, key=lambda row: (row == "all", row)):
        made, at_first, at_last = (tally[row, column] for column in ("made", "first", "last"))
        print(f"| {row} | {made} | {at_first} ({at_first / made:.1%}) | {at_last} ({at_last / made:.1%}) |")
    return 100 * tally["all", "last"] / tally["all", "made"]


def all_equivalent(survivors: Sequence[Result]) -> bool:
    """Prints why each is."""
    for result in survivors:
        print(f"{result.after}\n    {EQUIVALENT.get(result.after, 'NOT KNOWN TO BE EQUIVALENT')}")
    return all(result.after in EQUIVALENT for result in survivors)


def files_in(root: Path, names: Iterable[str], pattern: str) -> list[str]:
    """A folder stands for the files in it that match."""
    found: list[str] = []
    for name in names:
        if not (root / name).exists():
            sys.exit(f"{name} is not in the repository; give paths from its root")
        paths = sorted((root / name).rglob(pattern)) if (root / name).is_dir() else [root / name]
        found += [path.relative_to(root).as_posix() for path in paths]
    return list(dict.fromkeys(found))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.mutation", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("code", nargs="*", help="files and folders; else the fast engine, lowerings, compiler, runtime")
    add("--count", type=int, help="the size of the sample; else all mutants")
    add("--seed", type=int, default=0, help="chooses the sample")
    add("--tests", nargs="+", default=TESTS, help=f"test files and folders; `{CONFORM}` is the suite, with no device")
    add("--command", help="kill by this command's exit status, in place of tests")
    add("--prove", action="store_true", help="kill by the theorems: every mutant of their files that is not equivalent")
    add("--seconds", type=float, default=30, help="CPU time for a mutant: then tests give up, and a command is ended")
    add("--retry", action="store_true", help="try the survivors again, as after adding tests")
    add("--at-least", type=float, default=95, metavar="PERCENT", help="how many must be killed")
    add("--work", type=Path, default=Path(".mutation"), help="the folder for the copy and the results")
    arguments = parser.parse_args()
    if arguments.prove and (arguments.command or not GROUPS.keys() >= set(arguments.code)):
        parser.error(f"--prove takes no --command, and only these files: {', '.join(GROUPS)}")
    arguments.code = [Path(name) for name in arguments.code or (GROUPS if arguments.prove else CODE)]
    if any(path.is_absolute() or ".." in path.parts for path in arguments.code):
        parser.error("give paths from the root of the repository")
    return arguments


def main() -> None:
    arguments = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the running mutant is ended too
    work = arguments.work.resolve() / "syncproof-mutation"
    tree = Tree(Path.cwd(), work / "tree")
    every = [mutant for path in files_in(tree.root, arguments.code, "*.py") for mutant in mutants_of(tree.root, path)]
    mutants = sample(every, arguments.count, arguments.seed)
    if not mutants:
        sys.exit("there is no function to change")
    gc.freeze()  # so that no fork walks the syntax trees

    killer: Killer
    kind = "tests"
    if arguments.prove:
        killer, kind = Proofs(tree, arguments.seconds), "proofs"
    elif arguments.command:
        killer = Command(tree, arguments.command, arguments.seconds)
        kind = hashlib.sha256(arguments.command.encode()).hexdigest()[:8]
    else:
        files = files_in(tree.root, (name for name in arguments.tests if name != CONFORM), "test_*.py")
        killer = Tests(tree, files + [CONFORM] * (CONFORM in arguments.tests), arguments.seconds)

    def require_no_false_alarm(results: Iterable[Result]) -> None:
        if alarm := killer.false_alarm(result.killed_by for result in results if result.killed_by):
            sys.exit(f"{alarm} fails with no mutant, so its kills mean nothing; see {tree.log}")

    require_no_false_alarm(())
    with (work / f"results-{kind}.jsonl").open("a+b", buffering=0) as journal:
        journal.seek(0)
        results = msgspec.json.Decoder(Result).decode_lines(journal.read())
        last = {result.name: result for result in results}
        due = [m for m in mutants if m.name not in last or (arguments.retry and not last[m.name].killed_by)]
        for number, mutant in enumerate(due, 1):
            last[mutant.name] = result = judge(tree, killer, mutant)
            results.append(result)
            journal.write(msgspec.json.encode(result) + b"\n")
            print(f"{number}/{len(due)} {mutant.name}: {result.killed_by or 'SURVIVED'}", file=sys.stderr)
    percent = report(mutants, {result.name: result for result in reversed(results)}, last)
    require_no_false_alarm(last[mutant.name] for mutant in mutants)
    print(f"\n{len(mutants)} of {len(every)} mutants, seed {arguments.seed}")
    if arguments.prove:
        sys.exit(not all_equivalent([last[mutant.name] for mutant in mutants if not last[mutant.name].killed_by]))
    sys.exit(percent < arguments.at_least)


if __name__ == "__main__":
    main()
