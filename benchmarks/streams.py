"""Holds the verdict on recordings to the Khronos layer's, on generated programs and their mutants.

python -m benchmarks.streams --programs 1000

Both engines read one lowering of the calls, so their agreement says nothing of it. The layer shares no code with it.
Programs with a swapchain are left out, and so are those that the layer rejects as they are: it does not follow all that
the host learns from timelines. With --out, each mutant that the layer rejects and the model proves is saved there.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.layer_replay import can_replay, layer_messages
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.streams.generate import right_program
from syncproof_fuzz.streams.mutations import weakenings
from syncproof_model.documents import encode, write_file
from syncproof_model.recordings import check_calls

MUTANTS = 4
"""Of each program."""


def has_hazard(lines):
    return any(message.id.startswith("SYNC-HAZARD") for message in layer_messages(lines))


def mutants(seed, lines):
    """None that could leave the device waiting for ever, or that is no valid Vulkan."""
    choices = Seeded(seed)
    safe = [mutation for mutation in weakenings(lines) if mutation.kind != "drop an event call"]
    for mutation in (choices.pick(safe) for _ in range(MUTANTS if safe else 0)):
        mutant = mutation.applied_to(lines)
        verdict = check_calls(mutant)
        if not any(found.group in ("event", "semaphore", "barrier") for found in verdict.violations):
            yield mutation.kind, mutant, verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--out", type=Path, help="the folder for mutants that only the layer rejects")
    arguments = parser.parse_args()

    tally, programs = defaultdict(Counter), Counter()
    for seed in range(arguments.seed, arguments.seed + arguments.programs):
        lines = right_program(Seeded(seed)).lines
        if not can_replay(lines):
            continue
        programs[is_rejected := has_hazard(lines)] += 1
        for number, (kind, mutant, verdict) in enumerate(() if is_rejected else mutants(seed, lines)):
            by_layer = has_hazard(mutant)
            missed = by_layer and verdict.proved
            tally[kind].update(mutants=1, model=not verdict.ok, layer=by_layer, missed=missed)
            if missed and arguments.out:
                write_file(arguments.out / f"layer-only-{seed}-{number}.jsonl", b"".join(map(encode, mutant)))
    print(f"The layer rejects {programs[True]} of {programs.total()} right programs.\n")
    print("| Mutation | Mutants | Model rejects | Layer rejects | Layer rejects what the model proves |")
    print("| --- " * 5 + "|")
    for kind, counts in sorted(tally.items()):
        print(f"| {kind} | {' | '.join(str(counts[name]) for name in ('mutants', 'model', 'layer', 'missed'))} |")


if __name__ == "__main__":
    main()
