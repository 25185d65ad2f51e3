"""Whatever the bytes are, the reader answers or raises `InvalidInput`, and soon."""

import array
import contextlib
import random

import pytest

from syncproof_model.documents import InvalidInput
from syncproof_model.spirv import Module
from tests.spirv.shaders import assembled, assembled_entry, compiled, modes

SOURCE = """layout(binding = 0) buffer A { mat2 m; uint n[]; } a; layout(binding = 1, r32ui) uniform uimage2D images[2];
layout(constant_id = 0) const int K = 1; layout(push_constant) uniform P { int which[2]; };
uint f(int i) { return imageLoad(images[i], ivec2(0)).r; }
void main() { for (int i = 0; i < K + 1; i++) if (K > 0 && a.m[1][i] > 0) a.n[i] = f(which[i]); }"""


def test_both_byte_orders():
    words = array.array("I", compiled(SOURCE))
    words.byteswap()
    found = Module(words.tobytes()).entry_point("main", "COMPUTE")
    assert found == Module(compiled(SOURCE)).entry_point("main", "COMPUTE")
    assert modes(found) == {0: "rw", 1: "r"}


@pytest.mark.parametrize(("name", "stage"), [("other", "COMPUTE"), ("main", "VERTEX")])
def test_a_missing_entry_point(name, stage):
    with pytest.raises(InvalidInput, match=f"no entry point '{name}' for the stage {stage}"):
        Module(compiled(SOURCE)).entry_point(name, stage)


def test_every_truncation_is_refused():
    code = compiled(SOURCE)
    for length in range(len(code)):
        with pytest.raises(InvalidInput, match="not SPIR-V"):
            Module(code[:length])


def test_damaged_words_raise_nothing_else():
    chance, answered = random.Random(0), 0
    for _ in range(3000):
        words = array.array("I", compiled(SOURCE))
        for _ in range(chance.randint(1, 3)):
            words[chance.randrange(len(words))] = chance.choice([chance.randrange(99), chance.choice(words), 2**32 - 1])
        with contextlib.suppress(InvalidInput):
            module = Module(words.tobytes())
            module.entry_point("main", "COMPUTE")
            module.pushed_uses("main", "COMPUTE")
            module.bindings(), module.specialization_constants()
            answered += bool(module.push_constants())
    assert 500 < answered < 2900


def test_recursion_is_refused():
    with pytest.raises(InvalidInput, match="calls itself"):
        Module(assembled("Call %void %x %main")).entry_point("main", "COMPUTE")


def chain_of_calls(depth):
    """Each function calls the next one twice."""
    calls = [f"Call %void %x{n} %f{n + 1}; Call %void %y{n} %f{n + 1}" for n in range(depth)] + ["CopyMemory %a %b"]
    functions = (f"Function %void %f{n} 0 %procedure; Label %l{n}; {body}; Return; End" for n, body in enumerate(calls))
    return assembled_entry("Call %void %x %f0", ";".join(functions))


def test_calls_are_followed_once_each():
    assert modes(chain_of_calls(90)) == {0: "w", 1: "r"}


def test_calls_that_go_too_deep_are_reported():
    assert chain_of_calls(2000).unknown == ("its calls and loops are too many to follow",)
