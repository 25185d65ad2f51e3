"""Whole outputs for seeded inputs, pinned by their digests. They show a change; other tests say what is right.

python -m tests.pinned.digests                     rewrites the digests, after a change that you mean
python -m tests.pinned.digests plans small 17      prints one output, to compare before and after a change

Each module here has `KINDS`, its functions from a seed to an output. A line of its file names a kind, and then seeds
with their digests. The seeds were chosen from many more, for taking the code's conditions in rare ways. To add one,
write it at the end of a line and rewrite the digests.
"""

import sys
from hashlib import sha256
from pathlib import Path

from msgspec import json

from tests.pinned import plans, recordings, sessions, verdicts

MODULES = {"plans": plans, "sessions": sessions, "verdicts": verdicts, "recordings": recordings}


def file_of(module):
    return Path(__file__).with_name(f"{module}.txt")


def pinned(module):
    return file_of(module).read_text(encoding="utf-8").splitlines()


def output(module, kind, seed):
    return b"\n".join(json.encode(part, order="deterministic") for part in MODULES[module].KINDS[kind](seed))


def as_now(module, line):
    kind, _, pins = line.partition(": ")
    seeds = [int(pin.partition("=")[0]) for pin in pins.split()]
    return f"{kind}: " + " ".join(f"{seed}={sha256(output(module, kind, seed)).hexdigest()[:3]}" for seed in seeds)


def rewrite(module):
    """A kind that is gone loses its lines, and a new one gets the seeds 0 and 1."""
    kinds = MODULES[module].KINDS
    lines = [line for line in pinned(module) if line.partition(": ")[0] in kinds]
    lines += [f"{kind}: 0 1" for kind in kinds.keys() - {line.partition(": ")[0] for line in lines}]
    lines.sort(key=lambda line: line.partition(": ")[0])
    file_of(module).write_text("".join(f"{as_now(module, line)}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) == 4:
        print(output(sys.argv[1], sys.argv[2], int(sys.argv[3])).decode())
    else:
        for name in sys.argv[1:] or MODULES:
            rewrite(name)
