"""Slang, narrow numbers, specialization constants, and the cache of compiled shaders."""

import subprocess

import numpy as np
import pytest

import syncproof as sp
from syncproof.vulkan import shader_cache, slang
from tests.library.support import RGBA, Add, define, run

COMPUTE = '[shader("compute")] [numthreads(1, 1, 1)]'
Inner = sp.struct("Inner", weight="float", tag="uint8_t")
Item = sp.struct(
    "Item", half_="f16vec2", inner=Inner, small="int8_t", grid=("int16", (2, 5)), turn="mat2", last="uint16_t"
)


class Copy(sp.Head):
    source = sp.Pointer(sp.READ, Item)
    target = sp.Pointer(sp.WRITE, "float")
    step = sp.Constant("int8_t")
    scale = sp.Constant("float16_t")


READS = "it.half_.y, it.inner.tag, it.small, it.grid[1][3], it.last, push.step, push.scale"
SHADERS = {
    "glsl": f"""void main() {{ Item it = push.source.at[1]; float all[] = {{{READS}, (it.turn * vec2(0, 1)).x}};
        for (int i = 0; i < 8; i++) push.target.at[i] = all[i]; }}""",
    "slang": sp.Slang(f"""{COMPUTE} void copy() {{ Item it = push.source[1];
        float all[] = {{{READS}, mul(it.turn, float2(0, 1)).x}};
        for (int i = 0; i < 8; i++) push.target[i] = all[i]; }}"""),
}


@pytest.mark.parametrize("language", SHADERS)
def test_numpy_and_both_languages_agree_on_every_type(gpu, language):
    items = np.zeros(2, Item)
    items[1] = (0, 1.5), (0, 200), -7, np.arange(10).reshape(2, 5), [[1, 2], [3, 4]], 60000
    source, target = gpu.buffer("source", 2, Item, data=items), gpu.buffer("target", 8, "float")
    run(gpu, gpu.compute_pipeline(SHADERS[language], Copy), {"step": -3, "scale": 0.25}, source=source, target=target)
    assert gpu.read(target).tolist() == [1.5, 200, -7, 8, 60000, -3, 0.25, 2]


class Typed(sp.Head):
    sky = sp.ImageId(sp.SAMPLE, "TextureCube<float4>")
    plain = sp.ImageIndex(sp.SAMPLE)
    counts = sp.ImageIndex(sp.WRITE, "RWTexture2D<uint>", mips=2)


def test_typed_forms_give_slang_its_textures(gpu, tmp_path):
    (tmp_path / "face.slang").write_text("float3 face() { return float3(0, 1, 0); }")
    (tmp_path / "main.slang").write_text(
        """import face;
        [numthreads(1, 1, 1)] void main() {
            float seen = push.sky.get().SampleLevel(push.sky.sampler(), face(), 0).r;
            push.counts[0].get()[int2(0)] = uint(255 * seen + 0.5);
            push.counts[1].get()[int2(0)] = uint(255 * sp_texture2D(push.plain)[int2(0)].r + 0.5);
        }"""
    )
    sky = gpu.image("sky", "R8_UNORM", (1, 1), layers=6, data=np.arange(10, 16))
    plain, counts = gpu.image("plain", "R8_UNORM", (1, 1), data=[7]), gpu.image("counts", "R32_UINT", (2, 2), mips=2)
    run(gpu, gpu.compute_pipeline(tmp_path / "main.slang", Typed), sky=sky, plain=plain, counts=counts)
    assert (gpu.read(counts)[0, 0], gpu.read(counts, mip=1)) == (12, 7)


def test_one_slang_source_has_both_stages_of_a_draw(gpu, graph):
    source = sp.Slang(
        """[shader("vertex")] float4 place(uint i : SV_VertexID) : SV_Position {
            return float4(i / 2 * 4.0 - 1, i % 2 * 4.0 - 1, 0.5, 1); }
        [shader("fragment")] float4 shade() : SV_Target { return push.color; }"""
    )
    head = define(target=sp.Slot(sp.Access.COLOR_ATTACHMENT | sp.OVERWRITE), color=sp.Constant("vec4"))
    pipeline, image = gpu.raster_pipeline(source, source, head), graph.image("image", RGBA, (1, 1))

    @graph.raster("draw", head(target=image))
    def _(task):
        with task.recorder.rendering(image) as recorder:
            recorder.bind(pipeline, color=(0, 1, 0, 1)).draw(3)

    result = graph.read_back(image)
    graph.execute()
    assert result.get().tolist() == [[[0, 255, 0, 255]]]


@pytest.mark.parametrize(
    ("slot", "body", "refusal"),
    [
        (sp.Pointer(sp.READ, "uint"), "push.it[0] = 1", "does not compile"),
        (sp.Pointer(sp.READ, "uint"), "((uint*)uint64_t(push.it))[0] = 1", "which needs WRITE"),
        (sp.Pointer(sp.WRITE, "uint"), "push.it[0] += 1", "which needs READ"),
        (sp.ImageId(sp.READ, "RWTexture2D<uint>"), "push.it.get()[int2(0)] = 1", "which needs WRITE"),
        (sp.ImageId(sp.WRITE, "RWTexture2D<float>"), "push.it.get()[int2(0)] = 1", "texels of float"),
        (sp.ImageId(sp.READ), "sp_texture2D(push.it)", "does not compile"),
        (sp.Pointer(sp.WRITE, "uint"), "own[0] = 1", "a descriptor of its own"),
    ],
)
def test_slang_is_held_to_its_head(gpu, slot, body, refusal):
    it = gpu.buffer("it", 1, "uint") if isinstance(slot, sp.Pointer) else gpu.image("it", "R32_UINT", (1, 1))
    source = f"RWStructuredBuffer<uint> own; void act() {{ {body}; }} {COMPUTE} void main() {{ act(); }}"
    with pytest.raises(sp.InvalidInput, match=refusal):
        run(gpu, gpu.compute_pipeline(sp.Slang(source), define(it=slot)), it=it)


def test_slang_reports_its_own_lines_and_entry_points(gpu):
    with pytest.raises(sp.InvalidInput, match=r"(?s)shader:2.*missing"):
        gpu.compute_pipeline(sp.Slang(f"{COMPUTE} void main() {{\n missing(); }}"), Add)
    two = f"{COMPUTE} void one() {{ push.target[0] = 1; }} {COMPUTE} void two() {{ push.target[0] = 2; }}"
    with pytest.raises(sp.InvalidInput, match="it has one, two"):
        gpu.compute_pipeline(sp.Slang(two), Add)
    target = gpu.buffer("target", 1, "uint")
    run(gpu, gpu.compute_pipeline(sp.Slang(two, "two"), Add), {"amount": 0}, source=None, target=target)
    assert gpu.read(target) == 2


def test_without_its_package_slang_is_unavailable(gpu, monkeypatch):
    monkeypatch.setattr(slang.importlib.util, "find_spec", lambda _: None)
    with pytest.raises(sp.Unavailable, match=r"syncproof\[slang\]"):
        gpu.compute_pipeline(sp.Slang("void main() {}"))


SPECIAL = {
    "glsl": """layout(constant_id = 0) const bool READS = true; layout(constant_id = 7) const float MORE = 1;
        void main() { push.target.at[0] = uint(MORE); if (READS) push.target.at[0] = push.source.at[0]; }""",
    "slang": sp.Slang(f"""[vk::constant_id(0)] const bool READS = true; [vk::constant_id(7)] const float MORE = 1;
        {COMPUTE} void main() {{ push.target[0] = uint(MORE); if (READS) push.target[0] = push.source[0]; }}"""),
}


@pytest.mark.parametrize("language", SPECIAL)
def test_specialization_constants_decide_values_and_what_is_reached(gpu, language):
    target = gpu.buffer("target", 1, "uint")

    def attempt(specialization):
        pipeline = gpu.compute_pipeline(SPECIAL[language], Add, specialization=specialization)
        run(gpu, pipeline, {"amount": 0}, source=None, target=target)

    attempt({"READS": False, 7: 5})
    assert gpu.read(target) == 5
    for given, refusal in [({}, "source is None"), ({"LESS": 1}, "no shader has"), ({0: 0.5}, "does not fit")]:
        with pytest.raises(sp.InvalidInput, match=refusal):
            attempt(given)


@pytest.mark.parametrize("suffix", ["comp", "slang"])
def test_a_shader_is_compiled_again_only_when_something_has_changed(tmp_path, monkeypatch, suffix):
    folder, compiled = tmp_path / "with space", []
    folder.mkdir()
    target = "push.target" + ".at" * (suffix == "comp")
    path, included = folder / f"main.{suffix}", folder / "value.h"
    path.write_text(
        f'#include "value.h"\n{COMPUTE * (suffix == "slang")} void main() {{ {target}[0] = VALUE + MORE; }}'
    )
    included.write_text("#define VALUE 1\n")
    monkeypatch.setattr(shader_cache, "_folder", lambda: tmp_path / "cache")
    owner, name = (subprocess, "run") if suffix == "comp" else (slang, "_run")
    compiler = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **more: compiled.append(1) or compiler(*given, **more))

    def build(more=0):
        return sp.to_spirv(path, "comp", Add, {"MORE": more})

    first = build()
    assert (build(), len(compiled)) == (first, 1)
    assert build(more=1) != first
    included.write_text("#define VALUE 5\n")
    changed = build()
    assert changed != first and len(compiled) == 3
    for entry in (tmp_path / "cache").iterdir():
        entry.write_bytes(entry.read_bytes().replace(b"main", b"mine"))
    assert (build(), len(compiled)) == (changed, 4)
