"""Every word that lavapipe writes lies within the bound. SYNCPROOF_TEST_SHADERS=0-2000 tries other shaders."""

import os
import struct
from collections import Counter
from contextlib import closing

from syncproof_model.spirv import Module
from tests.spirv.generated import PUSHED, WORDS, Runner, Source, some_number
from tests.spirv.shaders import answering, compiled

SEEDS = range(*map(int, os.environ.get("SYNCPROOF_TEST_SHADERS", "0-10").split("-")))
LAUNCHES = 8


def tried(runner, seed, code, choose):
    tally, pipeline, reach = Counter(), runner.pipeline(code), Module(code).reach("main", "COMPUTE")
    for _ in range(LAUNCHES):
        pushed = struct.pack(f"<{PUSHED}I", *(some_number(choose) for _ in range(PUSHED)))
        groups, data = (choose.choice([1, 2, 5]), choose.choice([1, 2]), 1), (12, some_number(choose))
        footprints, _ = reach.footprints(answering(pushed, groups, size=4 * WORDS))
        assert footprints, seed
        for binding, offsets in enumerate(runner.written(pipeline, pushed, groups, data)):
            spans = footprints.bytes.get((0, binding, "write"), ())
            if spans is not None and all(end <= 4 * WORDS for _, end in spans):
                missed = [at for at in offsets if not any(first <= at and at + 4 <= end for first, end in spans)]
                assert not missed, (seed, binding, pushed.hex(), groups, data, spans)
                tally["bounded"] += bool(offsets)
                tally["exact"] += 0 < 4 * len(offsets) == sum(end - first for first, end in spans)
            tally["written"] += bool(offsets)
    return tally


def test_no_store_escapes_its_bound_and_most_have_one():
    tally = Counter()
    with closing(Runner()) as runner:
        for seed in SEEDS:
            source = Source(seed)
            code = compiled(source.text, extensions="EXT_shader_explicit_arithmetic_types")
            tally += tried(runner, seed, code, source.choose)
    print(tally)
    assert tally["bounded"] > tally["written"] / 2
    assert tally["exact"] > tally["written"] / 5
