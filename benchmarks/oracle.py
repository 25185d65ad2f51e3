"""Whether both engines agree with the oracle on every trace of a few letters, and on random longer ones.

python -m benchmarks.oracle --letters 5 --walks 500
"""

import argparse
import os
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from syncproof_fuzz.small_traces import ALPHABETS, Alphabet, Letter, Nonsense
from syncproof_model import oracle
from syncproof_model.fast.findings import Found
from syncproof_model.fast.walk import Walk
from syncproof_model.smt.problem import Problem
from syncproof_model.smt.solver import Solver
from syncproof_model.trace.ops import Op

Word = tuple[Letter, ...]
Judged = tuple[Word, list[Op], str | None]
"""With its trace, and the oracle's objection."""
Engine = Callable[[list[Op]], bool]

LONGEST_WALK = 10


def fast_accepts(trace: list[Op]) -> bool:
    found: list[Found] = []
    Walk(lambda finding: bool(found.append(finding))).run(trace)
    return not found


class _NoWords:
    def __getattr__(self, name: str) -> Any:
        return lambda *_: ""


def z3_accepts(trace: list[Op]) -> bool:
    solver = Solver(timeout=300)
    return not any(solver.each_possible(Problem(solver, trace, _NoWords()).terms()))


ENGINES = {"fast": fast_accepts, "z3": z3_accepts}


def every_word(alphabet: Alphabet, letters: int, start: Word = ()) -> Iterator[Judged]:
    """Those that start and end with an access. A wrong word is not made longer, since it would stay wrong."""
    for letter in alphabet.letters:
        if letter.accesses or 0 < len(start) < letters - 1:
            word, trace, objection = judged = _judged(alphabet, (*start, letter))
            if trace and letter.accesses:
                yield judged
            if trace and not objection and len(word) < letters:
                yield from every_word(alphabet, letters, word)


def random_words(alphabet: Alphabet, walks: int, seed: int) -> Iterator[Judged]:
    """Each walk adds letters to a right word, and takes back those that make it wrong."""
    choices = random.Random(seed)
    for _ in range(walks):
        word: Word = ()
        while len(word) < LONGEST_WALK:
            longer, trace, objection = judged = _judged(alphabet, (*word, choices.choice(alphabet.letters)))
            if trace and longer[-1].accesses:
                yield judged
            word = longer if trace and not objection else word


def _judged(alphabet: Alphabet, word: Word) -> Judged:
    try:
        trace = alphabet.trace(word)
    except Nonsense:
        return word, [], None
    return word, trace, oracle.objection(trace) if word[-1].accesses else None


def disagreements(words: Iterable[Judged], engines: Mapping[str, Engine], tally: Counter[bool]) -> Iterator[str]:
    """`tally` counts right and wrong traces."""
    for word, trace, objection in words:
        tally[not objection] += 1
        if differing := [name for name, accepts in engines.items() if accepts(trace) == bool(objection)]:
            verdicts = f"the oracle says {objection or 'that it is right'}, unlike {' and '.join(differing)}:"
            yield "\n  ".join([verdicts, *(letter.name for letter in word)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--letters", type=int, default=5, help="the length up to which every word is tried")
    parser.add_argument("--walks", type=int, default=0, help=f"to random words of {LONGEST_WALK}, in each alphabet")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alphabets", nargs="+", choices=ALPHABETS, default=ALPHABETS)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    arguments = parser.parse_args()

    engines, total, found = {name: ENGINES[name] for name in arguments.engines}, 0, 0
    for name in arguments.alphabets:
        alphabet = ALPHABETS[name]
        for kind, words in [
            ("every word", every_word(alphabet, arguments.letters)),
            ("random words", random_words(alphabet, arguments.walks, arguments.seed)),
        ]:
            tally: Counter[bool] = Counter()
            differing = sorted(disagreements(words, engines, tally), key=lambda text: text.count("\n"))
            total, found = total + tally.total(), found + len(differing)
            if tally:
                counts = f"{tally[True]:7} right {tally[False]:7} wrong {len(differing):5} disagreements"
                print(f"{name:16} {kind:13} {counts}", *differing[:3], sep="\n", flush=True)
    print(f"{total} traces, {found} disagreements; {sum(os.times()[:2]):.0f} s of CPU time, and z3's")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
