"""Shaders that write at indices which an atomic counter hands out."""

import pytest

from syncproof_fuzz.streams import Commands, Stream, Use
from syncproof_fuzz.streams.programs import Program
from syncproof_model.recordings import check_calls
from tests.recordings.twins import ENGINES, FILLED, LOADED, RAW, STORED, WAW
from tests.spirv.shaders import compiled

HEAD = """#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer C { uint count; uint other; };
layout(binding = 1) buffer O { uvec2 items[]; };
shared uint base;
uint own = gl_LocalInvocationIndex;
uint take() { return atomicAdd(count, 1); }
void take_into(out uint at) { at = atomicAdd(count, 1); }
void put(uint at) { items[at].y = 1; }
"""
APPENDS = {
    "directly": "items[atomicAdd(count, 1)] = uvec2(1);",
    "within a limit": "uint at = atomicAdd(count, 1); if (at < 9) items[at].x = 1;",
    "in a ring": "items[(2 * atomicAdd(count, 1) + 1) % 16] = uvec2(1);",
    "through calls": "put(take());",
    "through a parameter": "uint at; take_into(at); put(at);",
    "in a loop": "uint at = take(); for (uint n = 0; n < 3; n++) put(at + n);",
    "for a subgroup": "uint at; if (subgroupElect()) at = take(); put(subgroupBroadcastFirst(at) + own);",
    "for a workgroup": "if (own == 0) base = take(); barrier(); put(base + own);",
}
OTHERS = {
    "the counter is the value": "items[gl_GlobalInvocationID.x].x = take();",
    "the counter is only a test": "if (take() < 9) items[gl_GlobalInvocationID.x].x = 1;",
    "a group's own counter": "take(); items[atomicAdd(base, 1)].x = 1;",
    "an exchange": "items[atomicExchange(count, 1)].x = 1;",
    "a maximum": "items[atomicMax(count, 1)].x = 1;",
    "one write elsewhere": "items[take()].x = 1; items[0].y = 1;",
}
DOUBT = "a possible race, where two commands write at indices that come from an atomic counter"
ATOMICS = "COMPUTE_SHADER:SHADER_STORAGE_READ|SHADER_STORAGE_WRITE"


class Scene:
    def __init__(self):
        self.c = Commands(s := Stream())
        self.counter, self.items = s.buffer(), s.buffer()

    def run(self, body):
        uses = [Use("STORAGE_BUFFER", "write", buffer) for buffer in (self.counter, self.items)]
        program, code = Program(self.c.stream, uses), compiled(f"{HEAD}void main() {{ {body} }}", "comp")
        program._code = lambda *_: code
        self.c.bind_pipeline(program)
        self.c.bind(program, program.filled_set())
        self.c.record("Dispatch", groupCountX=1, groupCountY=1, groupCountZ=1)

    def verdict(self, engine):
        self.c.submit()
        verdict = check_calls(self.c.stream.lines, engine)
        return [found.rule for found in verdict.violations], [each.reason for each in verdict.unchecked]


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.mark.parametrize("body", APPENDS.values(), ids=APPENDS)
def test_two_commands_that_append_are_neither_wrong_nor_proved(body, engine):
    scene = Scene()
    scene.run(body)
    scene.run(body)
    assert scene.verdict(engine) == ([], [DOUBT])


@pytest.mark.parametrize("body", OTHERS.values(), ids=OTHERS)
@pytest.mark.parametrize("first", [False, True])
def test_any_other_write_races_with_one_that_appends(body, first, engine):
    scene = Scene()
    for each in (body, APPENDS["directly"])[:: 1 if first else -1]:
        scene.run(each)
    assert scene.verdict(engine) == ([WAW], [])


def test_after_a_reset_the_same_indices_come_again(engine):
    scene = Scene()
    scene.run(APPENDS["directly"])
    scene.c.barrier(STORED, FILLED, scene.counter)
    scene.c.fill(scene.counter)
    scene.c.barrier(FILLED, ATOMICS, scene.counter)
    scene.run(APPENDS["directly"])
    assert scene.verdict(engine) == ([WAW], [])


@pytest.mark.parametrize("reader", ["base = items[take()].x;", "items[take()].x += 1;"])
@pytest.mark.parametrize("separated", [False, True])
def test_a_read_of_what_was_appended_needs_a_barrier(reader, separated, engine):
    scene = Scene()
    for _ in range(2):
        scene.run(APPENDS["directly"])
    if separated:
        scene.c.barrier(STORED, LOADED)
    scene.run(reader)
    assert scene.verdict(engine) == ([] if separated else [RAW], [DOUBT])
