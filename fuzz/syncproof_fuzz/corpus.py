"""The tapes of choices that reached something new, kept from one run to the next."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from random import Random

import msgspec
import platformdirs

from syncproof_model.documents import InvalidInput, encode, write_file

from .features import Features
from .reach import Combination, Reached

Tape = Sequence[int]

_MOST_STORED = 2000
"""Tapes for each target."""
_RIVALS = 6
"""A parent is the tape of the rarest among this many combinations."""


class Corpus:
    """One target's tapes: for each combination, the first one that reached it."""

    def __init__(self) -> None:
        self.tapes: list[Tape] = []
        self.hits: Counter[Combination] = Counter()
        self._finders: list[tuple[Combination, Tape]] = []

    def record(self, tape: Tape, reached: Reached) -> None:
        # Sorted, since a set's order differs from one process to the next and a seed must repeat.
        if new := sorted(reached.difference(self.hits), key=repr):
            self.tapes.append(tape)
            self._finders += [(combination, tape) for combination in new]
        self.hits.update(reached)

    def next_tape(self, random: Random) -> Tape:
        """Half the time none, for a fresh trial. Otherwise one that reached something rare, changed a little."""
        if not self._finders or random.random() < 0.5:
            return ()
        _, parent = min(random.choices(self._finders, k=_RIVALS), key=lambda finder: self.hits[finder[0]])
        tape = list(parent)
        for _ in range(random.randint(1, 4)):
            tape[random.randrange(len(tape))] = random.getrandbits(16)
        return tape


def corpus_file(folder: Path | None, features: Features) -> Path:
    """A tape means the same only under the same features, so each set of them has its own file."""
    cache = Path(os.environ.get("SYNCPROOF_CACHE") or platformdirs.user_cache_dir("syncproof")).expanduser()
    return (folder or cache / "corpus") / f"corpus-{sha256(encode(features)).hexdigest()[:12]}.json"


def load_tapes(path: Path) -> dict[str, list[list[int]]]:
    """The stored tapes of each target. Any list of numbers is a tape, so old ones are safe; a damaged file has none."""
    with suppress(OSError, ValueError, RecursionError):
        return msgspec.json.decode(path.read_bytes(), type=dict[str, list[list[int]]])
    return {}


def store_tapes(path: Path, corpora: dict[str, Corpus]) -> bool:
    """Add to the file, which is replaced whole. False if it cannot be written; the search can go on without it."""
    stored: dict[str, Sequence[Tape]] = dict(load_tapes(path))
    for target, corpus in corpora.items():
        stored[target] = list(dict.fromkeys(map(tuple, (*corpus.tapes, *stored.get(target, ())))))[:_MOST_STORED]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, encode(stored))
    except (OSError, InvalidInput):
        return False
    return True
