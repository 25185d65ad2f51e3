"""A shader whose bindings are in two descriptor sets."""

from syncproof_fuzz.streams import Use
from syncproof_fuzz.streams.programs import Program
from tests.recordings.twins import EVERYTHING, RAW, WAW, twin
from tests.spirv.shaders import compiled

ANCHOR = "vkCmdBindDescriptorSets"
COPIES = """layout(set = {source}, binding = 0) readonly buffer A {{ uint a[]; }};
layout(set = {target}, binding = 0) buffer B {{ uint b[]; }};
void main() {{ b[a[0]] = 1; }}"""
WRITTEN_SETS = {"first": 0, "second": 1}


def copying(c, source, target, written_set, kind="STORAGE_BUFFER"):
    """Binds the pipeline. Gives the program and its two sets, in order."""
    halves = [Program(c.stream, [Use(kind, "read", each)]) for each in (source, target)]
    program, *_ = halves = halves if written_set else halves[::-1]
    program.layout = c.stream.create("PipelineLayout", pSetLayouts=[half._set_layout for half in halves])
    program._code = lambda *_: compiled(COPIES.format(source=1 - written_set, target=written_set), "comp")
    c.bind_pipeline(program)
    return program, [half.filled_set() for half in halves]


def bind(c, program, first, sets, *offsets):
    where = {"pipelineBindPoint": program.bind_point, "layout": program.layout, "firstSet": first}
    c.record("BindDescriptorSets", **where, pDescriptorSets=sets, pDynamicOffsets=list(offsets))


@twin(WAW, ANCHOR, each=WRITTEN_SETS)
def test_a_dispatch_races_with_its_repeat_whichever_set_it_writes(s, c, wrong, written_set):
    program, sets = copying(c, s.buffer(), s.buffer(), written_set)
    bind(c, program, 0, sets)
    c.dispatch()
    if not wrong:
        c.barrier(EVERYTHING, EVERYTHING)
    c.dispatch()


@twin(RAW, ANCHOR, each=WRITTEN_SETS)
def test_binding_one_set_leaves_the_other(s, c, wrong, written_set):
    source, other = s.buffer(), s.buffer()
    c.fill(source if wrong else other)
    program, sets = copying(c, source, s.buffer(), written_set)
    for first in 1, 0:
        bind(c, program, first, [sets[first]])
    c.dispatch()


@twin(RAW, ANCHOR, each=WRITTEN_SETS)
def test_dynamic_offsets_go_to_the_sets_in_order(s, c, wrong, written_set):
    source = s.buffer(512)
    c.fill(source[256:] if wrong else source[:256])
    program, sets = copying(c, source[:256], s.buffer(), written_set, "STORAGE_BUFFER_DYNAMIC")
    bind(c, program, 0, sets, *((256, 0) if written_set else (0, 256)))
    c.dispatch()
