"""Which descriptors an entry point touches, how, and where."""

import struct

import pytest

from syncproof_model.spirv import DescriptorAccess
from tests.spirv.shaders import assembled_entry, entry, modes

RESOURCES = """
layout(binding = 0) buffer A { uint n; float f; uint rest[]; } a;
layout(binding = 1) uniform B { uint n; } b;
layout(binding = 2, r32ui) uniform uimage2D image;
layout(binding = 3) uniform sampler2D combined;
layout(binding = 4) uniform texture2D alone;
layout(binding = 5) uniform sampler filter_;
layout(binding = 6) uniform samplerBuffer texels;
layout(binding = 7) uniform accelerationStructureEXT scene;
layout(constant_id = 3) const bool ON = false;
layout(constant_id = 4) const int LEVEL = 0;
layout(local_size_x_id = 4) in;
shared float kept;
float look(sampler2D it) { return textureLod(it, vec2(0), 0).r; }
float size(sampler2D it) { return textureSize(it, 0).x; }
bool flag() { return ((uint(LEVEL) >> 1) & 1u) != 0u; }
void never_called() { a.n = 1; }
"""
EXTENSIONS = (
    "EXT_ray_query EXT_shader_atomic_float KHR_memory_scope_semantics ARB_sparse_texture2 KHR_cooperative_matrix"
)
MATRIX = "coopmat<uint, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> m;"


def run(statement, specialization=None):
    return entry(f"{RESOURCES} void main() {{ {statement}; }}", "comp", EXTENSIONS, specialization)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("", {}),
        ("a.n = b.n", {0: "w", 1: "r"}),
        ("a.n++", {0: "rw"}),
        ("atomicAdd(a.n, 1)", {0: "a"}),
        ("atomicAdd(a.f, 1)", {0: "a"}),
        ("atomicStore(a.n, 1u, gl_ScopeDevice, 0, 0)", {0: "a"}),
        ("kept = atomicLoad(a.n, gl_ScopeDevice, 0, 0)", {0: "r"}),
        ("kept = a.rest.length() + imageSize(image).x + textureQueryLevels(combined) + size(combined)", {}),
        ("kept = modf(1.5 * kept, a.f)", {0: "w"}),
        ("imageStore(image, ivec2(0), uvec4(0))", {2: "w"}),
        ("kept = imageLoad(image, ivec2(0)).r", {2: "r"}),
        ("imageAtomicOr(image, ivec2(0), 1)", {2: "a"}),
        ("kept = look(combined)", {3: "r"}),
        ("kept = texelFetch(combined, ivec2(0), 0).r", {3: "r"}),
        ("kept = textureGather(sampler2D(alone, filter_), vec2(0)).r", {4: "r"}),
        ("vec4 v; sparseTexelFetchARB(combined, ivec2(0), 0, v)", {3: "r"}),
        ("kept = texelFetch(texels, 0).r", {6: "r"}),
        (
            "rayQueryEXT q; rayQueryInitializeEXT(q, scene, 0, 1, vec3(0), 0, vec3(1), 1); rayQueryProceedEXT(q)",
            {7: "r"},
        ),
        (f"{MATRIX} coopMatLoad(m, a.rest, 0, 16, 0)", {0: "r"}),
        (f"{MATRIX} coopMatStore(m, a.rest, 0, 16, 0)", {0: "w"}),
    ],
)
def test_each_kind_of_access(statement, expected):
    found = run(statement)
    assert modes(found) == expected
    assert not found.uses_pointers


@pytest.mark.parametrize(
    ("condition", "reached"),
    [
        ("if (false)", ""),
        ("if (kept > 0)", "default on level negative"),
        ("if (ON)", "on"),
        ("if (!ON)", "default level negative"),
        ("if (ON && kept > 0)", "on"),
        ("if (kept > 0 && ON)", "on"),
        ("if (flag() && size(combined) > 0)", "level negative"),
        ("if (LEVEL * 2 + 1 > 4)", "level"),
        ("if (LEVEL / 2 == -1)", "negative"),
        ("if (uint(LEVEL) > 9u)", "negative"),
        ("if ((ON ? 2 : LEVEL) == 2)", "on level"),
        ("if (7 / LEVEL == 9)", "default on"),
        ("if (gl_WorkGroupSize.x > 1)", "level negative"),
        ("if (ON) return;", "default level negative"),
        ("for (int i = 0; ON; i++)", "on"),
        ("switch (LEVEL) { case 2: case -2: break; default: return; }", "level negative"),
    ],
)
def test_code_behind_a_constant_is_not_reached(condition, reached):
    options = {"default": {}, "on": {3: b"\1\0\0\0"}, "level": {4: b"\2\0\0\0"}, "negative": {4: struct.pack("<i", -2)}}
    assert [name for name, given in options.items() if modes(run(f"{condition} a.n = 1", given))] == reached.split()


@pytest.mark.parametrize(
    ("expression", "span"),
    [
        ("it.first", (16, 20)),
        ("it.vector.y", (36, 40)),
        ("it.vector[i]", (32, 44)),
        ("it.pairs[2].y", (68, 72)),
        ("it.pairs[i].y", (52, 80)),
        ("it.columns[1][2]", (104, 108)),
        ("length(it.columns[1])", (96, 108)),
        ("it.rows[1][2]", (148, 152)),
        ("length(it.rows[1])", (132, 152)),
        ("it.rest[3]", (172, 176)),
        ("it.rest[i]", (160, None)),
        ("it.first + it.vector.x", (16, 36)),
    ],
)
def test_spans(expression, span):
    source = """struct Pair { float x, y; };
    layout(binding = 0) buffer It { layout(offset = 16) float first; vec3 vector; layout(offset = 48) Pair pairs[4];
        mat2x3 columns; layout(offset = 128, row_major) mat2x3 rows; layout(offset = 160) float rest[]; } it;
    shared float kept; shared int i;"""
    (access,) = entry(f"{source} void main() {{ kept = {expression}; }}").descriptors
    assert access.span == span


def test_a_cooperative_matrix_goes_on_past_its_pointer():
    assert run(f"{MATRIX} coopMatLoad(m, a.rest, 4, 16, 0)").descriptors[0].span == (24, None)


def test_parts_keep_reads_and_writes_apart():
    (access,) = run("a.f = a.n").descriptors
    assert access.span == (0, 8)
    assert [(part.reads, part.writes, part.span) for part in access.parts] == [(1, 0, (0, 4)), (0, 1, (4, 8))]


@pytest.mark.parametrize(
    ("statement", "elements"),
    [("grid[1][2].n = grid[0][1].n", {1, 5}), ("grid[ROW][0].n = 1", {3}), ("grid[1][i].n = grid[0][0].n", None)],
)
def test_elements(statement, elements):
    source = "layout(binding = 0) buffer G { uint n; } grid[2][3]; layout(constant_id = 0) const int ROW = 0;"
    found = entry(f"{source} shared int i; void main() {{ {statement}; }}", specialization={0: b"\1\0\0\0"})
    assert found.descriptors[0].elements == elements


def test_a_helper_does_not_mix_up_its_callers():
    source = """layout(binding = 0) uniform sampler2D one; layout(binding = 1) uniform sampler2D two; shared float kept;
    float both(sampler2D a, sampler2D b) { return textureSize(a, 0).x + textureLod(b, vec2(0), 0).r; }
    float outer(sampler2D a, sampler2D b) { return both(b, a); }
    void main() { kept = outer(one, two); }"""
    assert modes(entry(source)) == {0: "r"}


def test_a_fragment_shader():
    found = entry(
        """layout(early_fragment_tests) in; layout(location = 0) out vec4 unused; layout(location = 1) out vec4 one;
        layout(location = 2) out vec4 three[3];
        layout(set = 1, binding = 4, input_attachment_index = 2) uniform subpassInput before;
        void main() { one.x = 1; three[1] = subpassLoad(before); gl_FragDepth = 0; }""",
        "frag",
    )
    access = DescriptorAccess(1, 4, frozenset({0}), True, False, False, 2, None)
    assert found.descriptors[0].parts == (access,)
    assert (found.outputs, found.early_fragment_tests) == ({1, 3}, True)


def test_an_output_that_is_indexed_at_run_time():
    found = entry("layout(location = 1) out vec4 two[2]; void main() { two[int(gl_FragCoord.x)] = vec4(0); }", "frag")
    assert (found.outputs, found.early_fragment_tests) == ({1, 2}, False)


@pytest.mark.parametrize(
    ("statement", "expected", "pointers"),
    [
        ("payload = float(uint64_t(it))", {}, False),
        ("payload = it.x", {}, True),
        ("It(address).x = 1", {}, True),
        ("atomicAdd(it.n, 1)", {}, True),
        ("traceRayEXT(scene, 0, 1, 0, 0, 0, vec3(0), 0, vec3(1), 1, 0)", {0: "r"}, False),
        ("traceRayEXT(accelerationStructureEXT(address), 0, 1, 0, 0, 0, vec3(0), 0, vec3(1), 1, 0)", {}, True),
    ],
)
def test_addresses(statement, expected, pointers):
    source = """layout(buffer_reference) buffer It { float x; uint n; };
    layout(location = 0) rayPayloadEXT float payload;
    layout(push_constant) uniform P { It it; uint64_t address; };
    layout(binding = 0) uniform accelerationStructureEXT scene;"""
    extensions = "EXT_ray_tracing EXT_buffer_reference EXT_shader_explicit_arithmetic_types_int64"
    found = entry(f"{source} void main() {{ {statement}; }}", "rgen", extensions)
    assert (modes(found), found.uses_pointers) == (expected, pointers)


WRITE = "Chain %to_uint %at %p %1; Store %at %0"
LOOP = "Branch %loop; Label %loop; {}; If %maybe %loop %done; Label %done"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("CopyMemory %a %b", {0: "w", 1: "r"}),
        (f"Copy %to_block %p %b; {WRITE}", {1: "w"}),
        (f"Select %to_block %p %maybe %a %b; {WRITE}", {0: "w", 1: "w"}),
        (f"Select %to_block %p %true %a %b; {WRITE}", {0: "w"}),
        (LOOP.format(f"Phi %to_block %p %a %entry %next %loop; {WRITE}; Copy %to_block %next %b"), {0: "w", 1: "w"}),
        (f"Variable %local %v 7 %a; Store %v %b; Load %to_block %p %v; {WRITE}", {1: "w"}),
        ("Variable %local %v 7 %a;" + LOOP.format(f"Load %to_block %p %v; {WRITE}; Store %v %b"), {0: "w", 1: "w"}),
        (f"Call %to_block %other %same %a; Call %to_block %p %same %b; {WRITE}", {1: "w"}),
    ],
)
def test_variable_pointers(body, expected):
    same = "Function %to_block %same 0 %procedure; Parameter %to_block %given; Label %l; ReturnValue %given; End"
    assert modes(assembled_entry(body, same)) == expected


@pytest.mark.parametrize(
    ("pointer", "elements", "span"),
    [
        ("Chain %to_uint %p %many %1 %1", {1}, (4, 8)),
        ("Chain %to_block %q %many %1; PtrChain %to_uint %p %q %0 %1", {1}, (4, 8)),
        ("Chain %to_block %q %many %1; PtrChain %to_uint %p %q %1 %1", None, (0, None)),
        ("Chain %to_uint %q %many %1 %0; PtrChain %to_uint %p %q %1", {1}, (0, None)),
        ("UntypedChain %untyped %p %blocks %many %1 %1", {1}, (4, 8)),
        ("UntypedChain %untyped %p %uint %a", {0}, (0, None)),
        ("Copy %to_blocks %p %many", {0, 1, 2, 3}, (0, 8)),
    ],
)
def test_pointers_that_move(pointer, elements, span):
    """The set, and the second member's offset, come from decoration groups."""
    (access,) = assembled_entry(f"{pointer}; Load %uint %x %p").descriptors
    assert (access.set, access.elements, access.span) == (3, elements, span)


def test_an_unknown_instruction_is_reported_only_if_it_gets_a_descriptor():
    assert assembled_entry("Future %uint %x %1").unknown == ()
    found = assembled_entry("Chain %to_uint %p %a %0; Future %uint %x %p")
    assert found.unknown == ("a descriptor flows into the instruction with opcode 65000",)


def test_a_pointer_that_is_stored_in_a_buffer_is_reported():
    assert assembled_entry("Store %a %b").unknown == ("a descriptor is stored in memory",)
