"""The bytes and texels that one launch can touch. Each expected bound is worked out from the shader's text."""

import struct
from array import array

import pytest

from syncproof_model.spirv import Module
from syncproof_model.spirv.binary import split
from syncproof_model.spirv.declarations import Declarations
from tests.spirv.shaders import STAGES, answering, assembled, compiled

HEAD = """layout(local_size_x = 4) in;
layout(push_constant) uniform P { uint n; uint m; int k; uvec2 pair; uint row[2]; uint64_t wide; };
layout(binding = 0) buffer O { uint o[]; }; layout(binding = 1) buffer D { uint data[]; };
#define gid gl_GlobalInvocationID.x
#define lid gl_LocalInvocationID.x
"""
PUSHED = struct.pack("<2Ii4x2I2IQ", 6, 100, -2, 20, 30, 40, 50, (1 << 32) + 7)
EXTENSIONS = "EXT_shader_explicit_arithmetic_types KHR_shader_subgroup_basic"
ANY = None


def footprints(source, stage="comp", extensions=EXTENSIONS, specialization=None, **launch):
    reach = Module(compiled(source, stage, extensions)).reach("main", STAGES[stage], specialization or {})
    return reach.footprints(answering(PUSHED, **{"groups": (2, 1, 1), "size": 4000} | launch))[0]


def words(body, functions="", mode="write", **launch):
    """Those of `o`, each run as its first and its last."""
    spans = footprints(f"{HEAD} {functions} void main() {{ {body} }}", **launch).bytes.get((0, 0, mode), ())
    return ANY if spans is None or any(end > 4000 for _, end in spans) else [(a // 4, b // 4 - 1) for a, b in spans]


CASES = {
    "an offset": ("o[m + gid] = 1;", [(100, 107)]),
    "a guard": ("if (gid >= n) return; o[m + gid] = 1;", [(100, 105)]),
    "a guard that nothing passes": ("if (gid > m) o[0] = 1;", []),
    "rows": ("o[gl_WorkGroupID.x * m + lid] = 1;", [(0, 3), (100, 103)]),
    "every second word": ("o[2 * lid + 1] = 1;", [(1, 1), (3, 3), (5, 5), (7, 7)]),
    "backwards": ("if (gid < n) o[m - gid] = 1;", [(95, 100)]),
    "a guard of a row": ("uint r = gid / 2; if (r < 2) o[gid] = 1;", [(0, 3)]),
    "both sides of &&": ("bool b = data[0] < 2 && lid < 2; if (b) o[lid] = 1;", [(0, 1)]),
    "a bound on data": ("uint i = data[0]; if (i < n) o[m + i] = 1;", [(100, 105)]),
    "a signed bound on data": ("int i = int(data[0]); if (i >= 0 && i < 3) o[5 + i] = 1;", [(5, 7)]),
    "data": ("o[m + data[0]] = 1;", ANY),
    "data, bounded only above": ("int i = int(data[0]); if (i < 3) o[i] = 1;", ANY),
    "a sum that may wrap": ("uint i = data[0]; if (i + m < 104) o[i] = 1;", ANY),
    "a sum that does wrap": ("o[gid + 0xFFFFFFF0u + 20] = 1;", [(4, 11)]),
    "a difference that may wrap": ("if (gid - 2 < 3) o[gid] = 1;", [(2, 4)]),
    "a negative index": ("o[int(gid) + k] = 1;", ANY),
    "a division by what may be 0": ("o[m / lid] = 1;", ANY),
    "a shift by too much": ("o[lid >> m] = 1;", ANY),
    "a narrower type": ("o[uint8_t(3 * m + lid)] = 1;", [(44, 47)]),
    "half of a wider one": ("o[uint(wide) + uint(wide >> 32)] = 1;", [(8, 8)]),
    "a byte address": ("o[(m * 4 + gid * 4) >> 2] = 1;", [(100, 107)]),
    "a clamp to the length": ("o[min(m + gid, uint(o.length()) - 1)] = 1;", [(100, 107)]),
    "from the end": ("o[o.length() - 1] = 1;", [(999, 999)]),
    "pushed composites": ("uvec2 p = pair; o[p.y + row[1]] = 1;", [(80, 80)]),
    "a pushed array, indexed": ("o[row[lid & 1]] = 1;", ANY),
    "a table": ("uint t[3] = uint[](9, 7, 30); o[t[lid & 1]] = 1;", [(7, 9)]),
    "a table that changes": ("uint t[2] = uint[](9, 7); t[lid & 1] = data[0]; o[t[0]] = 1;", ANY),
    "a switch": ("switch (n) { case 5: o[1] = 1; break; case 6: o[2] = 1; break; default: o[3] = 1; }", [(2, 2)]),
    "a strided loop": ("for (uint i = lid; i < 10; i += 4) o[m + i] = 1;", [(100, 109)]),
    "a second counter": ("uint at = m; for (int i = 0; i < 2; i++, at += 9) o[at] = 1;", [(100, 100), (109, 109)]),
    "a loop downwards": ("for (int i = int(n); i >= 0; i--) o[m + i] = 1;", [(100, 106)]),
    "a test of a sum": ("for (uint i = 0; gid + i < n; i++) o[m + gid + i] = 1;", [(100, 105)]),
    "a loop that ends late": ("uint i = 3; do o[i] = 1; while (++i < n);", [(3, 5)]),
    "nested loops": ("for (int y = 0; y < 2; y++) for (int x = 0; x < 3; x++) o[y * m + x] = 1;", [(0, 2), (100, 102)]),
    "a loop that doubles": ("for (uint i = 1; i < n; i *= 2) o[m + i] = 1;", [(101, 105)]),
    "a loop as long as the data says": ("for (uint i = 0; i < data[0]; i++) o[m + i] = 1;", ANY),
    "a loop that steps over the top": ("for (uint i = 9; i < 0xFFFFFFFFu; i += 4) if (i < 6) o[i] = 1;", [(0, 5)]),
    "a long sum": (f"o[{' + '.join(['data[0] % 2'] * 20)}] = 1;", [(0, 20)]),
    "a clamp the wrong way round": ("o[clamp(lid, n, 2u)] = 1;", ANY),
    "components": (
        "uvec3 v = uvec3(pair, lid); v.xz = v.zx; o[v.x + v.z] = 1; o[(pair + 80)[n & 1]] = 1;",
        [(20, 23), (100, 100)],
    ),
    "a structure": (
        "struct S { uint a; float f; bool b; } s = S(m, 1, lid < 2); if (s.b) o[s.a + lid] = 1;",
        [(100, 101)],
    ),
    "what frexp stores": ("int e = 1; frexp(float(lid), e); o[e] = 1;", ANY),
    "a float": ("o[uint(float(lid))] = 1;", ANY),
    "subgroups of any size": ("o[gl_SubgroupInvocationID] = 1; o[200 + gl_SubgroupID] = 1;", [(0, 127), (200, 203)]),
}


@pytest.mark.parametrize(("body", "expected"), CASES.values(), ids=CASES)
def test_the_words_that_are_written(body, expected):
    assert words(body) == expected


def test_reads_writes_and_atomics_are_kept_apart():
    body = "o[1] = o[m]; atomicAdd(o[n], 1);"
    assert [words(body, mode=mode) for mode in ("read", "write", "atomic")] == [[(100, 100)], [(1, 1)], [(6, 6)]]


def test_each_call_has_its_own_arguments():
    functions = "uint base = 3; void put(inout uint at) { if (at > 50) return; o[base + at] = 1; at += 10; base++; }"
    assert words("uint at = lid; put(at); put(at); at = m; put(at);", functions) == [(3, 6), (14, 17)]


def test_what_a_launch_does_not_say_is_any_number():
    assert words("o[gid] = 1;", groups=None) is ANY
    assert words("o[gid] = 1;", groups=(0, 1, 1)) is ANY
    assert words("o[o.length() - 1] = 1;", size=None) is ANY
    assert words("if (gid < n) o[gid] = 1;", groups=None) == [(0, 5)]


def test_subgroups_of_a_required_size():
    body = "o[gl_SubgroupSize * gl_NumSubgroups + gl_SubgroupID * 2 + gl_SubgroupInvocationID] = 1;"
    assert words(body, subgroup=(2, 2)) == [(4, 7)]


def test_a_specialized_workgroup_size_counts():
    source = "layout(local_size_x_id = 0) in; layout(binding = 0) buffer O { uint o[]; };"
    found = footprints(source + "void main() { o[gl_GlobalInvocationID.x] = 1; }", specialization={0: b"\x08\0\0\0"})
    assert found.bytes == {(0, 0, "write"): ((0, 64),)}


def test_the_constant_for_the_workgroup_size_overrides_the_execution_mode():
    source = (
        "layout(local_size_x = 4) in; layout(binding = 0) buffer O { uint o[]; }; const uvec3 size = uvec3(9, 1, 1);"
    )
    code = array("I", compiled(source + "void main() { uvec3 kept = size; o[gl_LocalInvocationIndex] = 1; }"))
    declarations = Declarations(split(code.tobytes()))
    nine = next(id for id, at in declarations.constants.items() if code[at] & 0xFFFF == 43 and code[at + 3] == 9)
    size = next(id for id, at in declarations.constants.items() if code[at] & 0xFFFF == 44 and code[at + 3] == nine)
    code[5:5] = array("I", [4 << 16 | 71, size, 11, 25])
    found, _ = Module(code.tobytes()).reach("main", "COMPUTE").footprints(answering())
    assert found.bytes == {(0, 0, "write"): ((0, 36),)}


def test_members_of_structures_and_arrays_of_known_length():
    source = """struct S { vec4 a; uint b[3]; }; layout(binding = 0) buffer O { uint head; S s[]; };
        void main() { s[1].a.y = 1; s[gl_WorkGroupID.x + 2].b[head] = 1; }"""
    assert footprints(source).bytes[0, 0, "write"] == ((52, 56), (96, 108), (128, 140))


def test_very_many_rows_are_filled_in():
    found = footprints(f"{HEAD} void main() {{ o[gid * 2] = 1; }}", groups=(2000, 1, 1))
    assert found.bytes[0, 0, "write"] == ((0, 8 * 7999 + 4),)


def test_a_relaxed_integer_may_lose_its_high_bits():
    assert words("mediump uint i = 70000 + lid; o[i - 70000] = 1;") is ANY
    assert words("mediump uint i = m + lid; o[i] = 1;") == [(100, 103)]


@pytest.mark.parametrize(
    ("order", "expected"), [("Row", [(6, 9), (106, 109)]), ("Column", [(6, 7), (106, 107), (206, 207), (306, 307)])]
)
def test_a_cooperative_matrix_takes_its_rows_or_columns(order, expected):
    body = f"""coopmat<uint, gl_ScopeSubgroup, 2, 4, gl_MatrixUseAccumulator> it;
        const int order = gl_CooperativeMatrixLayout{order}Major;
        coopMatLoad(it, o, n, m, order); coopMatStore(it, o, n, {{}}, order);"""
    extensions = f"{EXTENSIONS} KHR_cooperative_matrix KHR_memory_scope_semantics"
    assert (
        words(body.format("m"), extensions=extensions)
        == words(body.format("m"), mode="read", extensions=extensions)
        == expected
    )
    assert words(body.format("data[0]"), extensions=extensions) is ANY


IMAGES = {
    "a tile": ("image2D", "ivec2(pair + gl_GlobalInvocationID.xy)", ((20, 27), (30, 30), (0, 0), (0, 0))),
    "a layer": ("image2DArray", "ivec3(lid, k, n)", ((0, 3), (-2, -2), (0, 0), (6, 6))),
    "a row of layers": ("image1DArray", "ivec2(m, lid)", ((100, 100), (0, 0), (0, 0), (0, 3))),
    "a slice": ("image3D", "ivec3(1, 2, n)", ((1, 1), (2, 2), (6, 6), (0, 0))),
    "a face": ("imageCube", "ivec3(1, 2, 5)", ((1, 1), (2, 2), (0, 0), (5, 5))),
    "a buffer": ("imageBuffer", "1", ANY),
}


@pytest.mark.parametrize(("kind", "texel", "box"), IMAGES.values(), ids=IMAGES)
def test_the_texels_that_are_touched(kind, texel, box):
    source = f"{HEAD} layout(binding = 2, r32f) uniform {kind} it;"
    found = footprints(source + f"void main() {{ imageSize(it); imageStore(it, {texel}, imageLoad(it, {texel})); }}")
    assert found.texels[0, 2, "write"] == found.texels[0, 2, "read"] == (box and (box,))


def test_an_atomic_may_be_on_any_texel():
    source = "layout(binding = 0, r32ui) uniform uimage2D it; void main() { imageAtomicAdd(it, ivec2(0), 1); }"
    assert footprints(source).texels[0, 0, "atomic"] is ANY


PIXELS = {
    "ivec2(gl_FragCoord.xy)": True,
    "at(gl_FragCoord)": True,
    "ivec2(uint(gl_FragCoord.x), gl_FragCoord.y)": True,
    "ivec2(gl_FragCoord.yx)": False,
    "ivec2(gl_FragCoord.xy + 0.5)": False,
    "ivec2(gl_FragCoord.xy) / 2": False,
    "ivec2(gl_FragCoord.xy) + ivec2(0, 1)": False,
}


@pytest.mark.parametrize(("texel", "is_own"), PIXELS.items())
def test_whether_a_fragment_writes_only_its_own_pixel(texel, is_own):
    source = f"""layout(binding = 0, r32f) uniform image2D it; ivec2 at(vec4 p) {{ vec2 q = p.xy; return ivec2(q); }}
        void main() {{ imageStore(it, ivec2(gl_FragCoord.xy), vec4(0)); imageStore(it, {texel}, vec4(1)); }}"""
    assert footprints(source, "frag", "").at_own_pixel == ({(0, 0, "write")} if is_own else set())


def of_assembled(body):
    untyped, nothing = (struct.pack("<I", 3 << 16 | opcode) for opcode in (4417, 0))
    found, _ = Module(assembled(body).replace(untyped, nothing)).reach("main", "COMPUTE").footprints(answering())
    return found and {key[1:]: spans for key, spans in found.bytes.items()}


LOST = dict.fromkeys([(binding, mode) for binding in (0, 1) for mode in ("read", "write", "atomic")])
ASSEMBLED = {
    "a copy": (
        "Chain %to_uint %p %a %1; Chain %to_uint %q %b %0; CopyMemory %p %q",
        {(0, "write"): ((4, 8),), (1, "read"): ((0, 4),)},
    ),
    "a choice of pointers": ("Select %to_block %p %maybe %a %b; Chain %to_uint %q %p %1; Store %q %0", LOST),
    "pointers in a variable": ("Variable %local %v 7; Store %v %a; Store %v %b", LOST),
    "an unknown instruction": ("Future %a %b", LOST),
    "a function as an operand": ("Future %main", ANY),
    "a loop with two ways in": ("If %maybe %x %y; Label %x; Branch %y; Label %y; If %maybe %x %z; Label %z", ANY),
    "recursion": ("Call %void %r %main", ANY),
}


@pytest.mark.parametrize(("body", "expected"), ASSEMBLED.values(), ids=ASSEMBLED)
def test_what_is_not_followed_may_be_anywhere(body, expected):
    assert of_assembled(body) == expected


def test_nothing_is_said_with_untyped_pointers():
    assert Module(assembled("")).reach("main", "COMPUTE").footprints(answering())[0] is ANY


def test_a_launch_is_worked_out_once_and_within_its_steps():
    reach = Module(compiled(f"{HEAD} void main() {{ o[m] = 1; }}", extensions=EXTENSIONS)).reach("main", "COMPUTE")
    assert reach.footprints(answering(PUSHED), most_steps=1)[0] is ANY
    first, steps = reach.footprints(answering(PUSHED))
    assert steps > 0
    assert reach.footprints(answering(b"\xff" + PUSHED[1:])) == (first, 0)  # which changes only `n`
    assert reach.footprints(answering(bytes(8)))[0].bytes == {(0, 0, "write"): ((0, 4),)}
