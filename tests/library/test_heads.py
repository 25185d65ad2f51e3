"""Heads and shared types: what Python pushes is what GLSL reads."""

import numpy as np
import pytest

import syncproof as sp
from tests.library.support import ADD, RGBA, Add, compute, define, nothing, spirv, uses_of

Inner = sp.struct("Inner", wide="uint64_t", narrow="float")
Outer = sp.struct("Outer", first="uint", inner=Inner, last="ivec3", grid=("f4", (2, 5)))


def run(gpu, graph, head, body, groups=1, **constants):
    pipeline = compute(gpu, f"void main() {{ {body} }}", type(head))
    graph.compute("task", head).executes(lambda task: task.recorder.bind(pipeline, **constants).dispatch(groups))


def result_of(graph, view):
    readback = graph.read_back(view)
    graph.execute()
    return readback.get()


def test_each_form_takes_the_bytes_that_it_promises():
    class Forms(sp.Head):
        untracked_in_shader = sp.Slot(sp.Access.COLOR_ATTACHMENT | sp.WRITE)
        index = sp.ImageIndex(sp.SAMPLE)
        pointer = sp.Pointer(sp.READ, "vec4")
        id = sp.ImageId(sp.WRITE)
        ids = sp.ImageId(sp.WRITE, mips=3)
        indices = sp.ImageIndex(sp.SAMPLE, mips=3)

    layout = {name: (offset, dtype.itemsize) for name, (dtype, offset) in Forms.dtype.fields.items()}
    assert layout == {"index": (0, 4), "pointer": (8, 8), "id": (16, 8), "ids": (24, 24), "indices": (48, 12)}
    assert "SampledIndex index;\n    Forms_pointer pointer;\n    StorageId id;\n    StorageId ids[3];" in Forms.glsl()
    assert "untracked" not in Forms.glsl() and Forms.index is Forms.slots["index"]


def test_a_head_with_nothing_for_the_shader_still_declares_its_attachments(gpu, graph):
    class Quiet(sp.Head):
        data = sp.Slot(sp.WRITE)

    run(gpu, graph, Quiet(data=graph.buffer("data", 4)), "")
    graph.execute()
    assert [use.resource for use in uses_of(graph, "task")] == ["data"]


def test_constants_and_structures_have_one_layout_in_both_languages(gpu, graph):
    class Layout(sp.Head):
        flag = sp.Constant("uint")
        inner = sp.Constant(Inner)
        after = sp.Constant("float")
        turn = sp.Constant("mat2")
        target = sp.Pointer(sp.WRITE, Outer)

    target = graph.buffer("target", 2, Outer)
    body = """push.target.at[1].first = push.flag; push.target.at[1].inner = push.inner;
        push.target.at[1].last = ivec3(push.turn * vec2(1, 10), push.after); push.target.at[1].grid[1][3] = 8;"""
    run(gpu, graph, Layout(target=target), body, flag=True, inner=(2**40, 0.5), after=-3, turn=[[1, 2], [3, 4]])
    found = result_of(graph, target)[1]
    assert (found["first"], found["inner"].tolist(), found["last"].tolist()) == (1, (2**40, 0.5), [21, 43, -3])
    assert found["grid"][1, 3] == 8


@pytest.mark.parametrize("form", [sp.ImageId, sp.ImageIndex])
def test_a_mip_array_reaches_each_mip_and_ends_in_zeros(gpu, graph, form):
    class Chain(sp.Head):
        levels = form(sp.OVERWRITE, mips=4)

    image = graph.image("image", "R32_UINT", (8, 8), mips=4)
    graph.clear(image, 9)
    body = """for (int i = 0; i < 4; ++i) if (push.levels[i].storage != 0)
        imageStore(sp_uimage2D(push.levels[i]), ivec2(0), uvec4(100 + i));"""
    run(gpu, graph, Chain(levels=image.mips(1, 3)), body)
    readbacks = [graph.read_back(image.mips(mip)) for mip in range(4)]
    graph.execute()
    assert [readback.get()[0, 0] for readback in readbacks] == [9, 100, 101, 102]


def test_null_attachments_are_untracked_and_read_as_zero(gpu, graph):
    class Optional(sp.Head):
        pointer = sp.Pointer(sp.READ, "uint")
        storage = sp.ImageId(sp.READ)
        texture = sp.ImageIndex(sp.SAMPLE)
        target = sp.Pointer(sp.WRITE, "vec4")

    target = graph.buffer("target", 3, "vec4")
    graph.clear(target, 5)
    body = """push.target.at[0] = vec4(uint64_t(push.pointer), push.storage.storage, push.texture.sampled, 0);
        push.target.at[1] = imageLoad(sp_image2D(push.storage), ivec2(0));
        push.target.at[2] = texture(sp_sampler2D(push.texture), vec2(0));"""
    run(gpu, graph, Optional(pointer=None, storage=None, texture=None, target=target), body)
    assert not result_of(graph, target)[:, :3].any()
    assert [use.resource for use in uses_of(graph, "task")] == ["target"]


def test_a_sampled_id_carries_its_sampler(gpu, graph):
    class Sample(sp.Head):
        smooth_one = sp.ImageId(sp.SAMPLE)
        sharp_one = sp.ImageId(sp.SAMPLE)
        target = sp.Pointer(sp.WRITE, "float")

    image, target = graph.image("image", "R32_SFLOAT", (2, 1)), graph.buffer("target", 2, "float")
    graph.upload(image, [[0, 8]])
    sharp = gpu.sampler("NEAREST", "REPEAT")
    assert gpu.sampler("NEAREST", "REPEAT") is sharp
    body = """push.target.at[0] = texture(sp_sampler2D(push.smooth_one), vec2(0.625)).r;
        push.target.at[1] = texture(sp_sampler2D(push.sharp_one), vec2(-0.375)).r;"""
    run(gpu, graph, Sample(smooth_one=image, sharp_one=(image, sharp), target=target), body)
    assert result_of(graph, target).tolist() == [6, 8]


def test_arrays_cubes_and_volumes_have_their_tables(gpu, graph):
    class Shapes(sp.Head):
        layers = sp.ImageId(sp.READ)
        cube = sp.ImageId(sp.SAMPLE)
        volume = sp.ImageId(sp.SAMPLE)
        target = sp.Pointer(sp.WRITE, "vec3")

    faces, volume = graph.image("faces", "R32_SFLOAT", (1, 1), layers=6), graph.image("volume", "R32_SFLOAT", (1, 1, 2))
    target = graph.buffer("target", 1, "vec3")
    graph.upload(faces, np.arange(6)), graph.upload(volume, [10, 20])
    body = """push.target.at[0] = vec3(imageLoad(sp_image2DArray(push.layers), ivec3(0, 0, 1)).r,
        texture(sp_samplerCube(push.cube), vec3(0, 0, -1)).r,
        texelFetch(sp_texture3D(push.volume), ivec3(0, 0, 1), 0).r);"""
    head = Shapes(layers=faces.layers(2, 2), cube=faces.viewed_as("CUBE"), volume=volume, target=target)
    run(gpu, graph, head, body)
    assert result_of(graph, target).tolist() == [[3, 5, 20]]


def test_blobs_are_filled_when_the_graph_completes_and_follow_a_swap(gpu, graph, monkeypatch):
    fills, fill = [], Add.fill
    monkeypatch.setattr(Add, "fill", lambda head, task: fills.append(1) or fill(head, task))
    sources = [gpu.buffer(f"source {number}", 1, "uint", data=[number]) for number in range(20)]
    source, target = sp.External(sources[0]), graph.buffer("target", 1, "uint")
    pipeline = compute(gpu, ADD, Add)
    head = Add(source=graph.external(source), target=target)
    graph.compute("add", head).executes(lambda task: task.recorder.bind(pipeline, amount=100).dispatch(1))
    result = graph.read_back(target)
    graph.complete()
    assert len(fills) == 1
    for number, buffer in enumerate(sources):
        source.set(buffer)
        graph.execute(), graph.execute()
        assert result.get() == 100 + number and len(fills) == number + 1


def test_a_head_inherits_slots(gpu, graph):
    class Indirect(Add):
        arguments = sp.Slot(sp.Access.INDIRECT_COMMAND | sp.READ)

    data, arguments = graph.buffer("data", 3, "uint", lifetime="persistent"), graph.buffer("arguments", 3, "uint")
    graph.upload(arguments, [2, 1, 1])
    pipeline, task = (
        compute(gpu, ADD, Add),
        graph.compute("add", Indirect(source=data, target=data, arguments=arguments)),
    )
    task.executes(lambda task: task.recorder.bind(pipeline, amount=4).dispatch_indirect(task.head.arguments))
    assert result_of(graph, data).tolist() == [4, 4, 0]


REFUSED = [
    (lambda g: Add(source=None), "needs a value for its slot 'target'; None stands for"),
    (lambda g: Add(source=None, target=None, tagret=None), "no slot 'tagret'; it has source, target"),
    (lambda g: Add(source=(None, None), target=None), "takes no sampler"),
    (lambda g: g.compute("task", Add), "not an instance"),
    (lambda g: g.context.compute_pipeline(b"", Add(source=None, target=None)), "subclass of Head"),
    (lambda g: define(glsl=sp.Constant("int")), "choose another name"),
    (lambda g: sp.ImageId(sp.SAMPLE | sp.WRITE), "two slots"),
    (lambda g: sp.Pointer(sp.Access.INDEX_INPUT | sp.READ, "uint"), "plain Slot"),
    (lambda g: sp.Constant("complex64"), "no name in GLSL"),
    (lambda g: sp.struct("Empty"), "needs a member"),
    (lambda g: sp.struct("two words", a="int"), "cannot be a name"),
    (lambda g: g.context.compute_pipeline(b"", define(big=sp.Constant(("f4", 100)))), "takes 400 bytes"),
]


@pytest.mark.parametrize(("declare", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_bad_head_is_refused(graph, declare, cause):
    with pytest.raises(sp.InvalidInput, match=cause):
        declare(graph)


@pytest.mark.parametrize(
    ("slot", "view", "cause"),
    [
        (sp.Pointer(sp.READ, "uint"), lambda g: g.buffer("it", 4, "float"), "points to uint, and 'it' holds float32"),
        (sp.Pointer(sp.READ, "uint"), lambda g: g.buffer("it", 8)[2:], "multiple of 4"),
        (sp.Pointer(sp.READ, "uint"), lambda g: g.image("it", RGBA, (1, 1)), "a buffer is needed"),
        (sp.ImageId(sp.READ), lambda g: g.buffer("it", 4), "not an image"),
        (sp.ImageId(sp.READ, mips=2), lambda g: g.image("it", RGBA, (4, 4), mips=3), "room for 2 mips"),
        (sp.ImageId(sp.SAMPLE), lambda g: g.image("it", "D32_SFLOAT_S8_UINT", (1, 1)), "one aspect"),
    ],
)
def test_a_view_that_does_not_suit_its_slot_is_refused_at_completion(lasting_graph, slot, view, cause):
    lasting_graph.compute("task", define(it=slot)(it=view(lasting_graph))).executes(nothing)
    with pytest.raises(sp.TaskError, match=f"'task'.*{cause}"):
        lasting_graph.complete()


@pytest.mark.parametrize(
    ("head", "values", "constants", "cause"),
    [
        (Add, (), {}, "needs a value for its constant 'amount'"),
        (Add, (), {"amount": 1, "extra": 1}, "no constant 'extra'"),
        (Add, (), {"amount": -1}, "does not fit"),
        (Add, (), {"amount": [1, 2]}, "has the shape"),
        (Add, (1,), {}, "by name"),
        (type("Longer", (Add,), {"more": sp.Constant("int")}), (), {"amount": 1, "more": 1}, "its own pipeline"),
        (
            define(source=sp.Slot(sp.READ), target=sp.Slot(sp.READ)),
            (),
            {},
            "its head is Defined, and the pipeline's Add",
        ),
        (None, (), {}, "it has no head"),
    ],
)
def test_constants_that_do_not_suit_the_head_are_refused(gpu, graph, head, values, constants, cause):
    pipeline = compute(gpu, ADD, Add)
    source, target = (graph.buffer(name, 1, "uint", lifetime="persistent") for name in "ab")
    task = graph.compute("task", head and head(source=source, target=target))
    task.executes(lambda task: task.recorder.bind(pipeline, *values, **constants))
    with pytest.raises(sp.TaskError, match=f"'task'.*{cause}"):
        graph.execute()


def test_shaders_come_from_text_files_or_spirv(gpu, tmp_path):
    (tmp_path / "amount.glsl").write_text("const uint BASE = 10;")
    body = '// A comment.\n#version 450\n#include "amount.glsl"\nvoid main() { push.target.at[0] = BASE + MORE; }'
    (tmp_path / "add.comp").write_text(body)
    (tmp_path / "add.spv").write_bytes(sp.to_spirv(tmp_path / "add.comp", "comp", Add, {"MORE": 2}))
    for path, expected in [("add.comp", 11), ("add.spv", 12)]:
        pipeline, graph = gpu.compute_pipeline(tmp_path / path, Add, {"MORE": 1}), gpu.graph()
        target = graph.buffer("target", 1, "uint")
        task = graph.compute("task", Add(source=None, target=target))
        task.executes(lambda task, pipeline=pipeline: task.recorder.bind(pipeline, amount=0).dispatch(1))
        assert result_of(graph, target) == expected


def test_a_shaders_errors_have_its_name_and_true_line(gpu, tmp_path):
    (tmp_path / "bad.comp").write_text("#version 460\n\nvoid main() { nonsense; }")
    with pytest.raises(sp.InvalidInput, match=r"bad\.comp:3: 'nonsense'"):
        gpu.compute_pipeline(tmp_path / "bad.comp", Add)
    with pytest.raises(sp.InvalidInput, match=r"missing\.comp: cannot be read"):
        gpu.compute_pipeline(tmp_path / "missing.comp")
    with pytest.raises(sp.InvalidInput, match="not SPIR-V"):
        gpu.compute_pipeline(spirv(ADD, "comp", Add)[4:])
    with pytest.raises(sp.InvalidInput, match="cut short"):
        gpu.compute_pipeline(spirv(ADD, "comp", Add)[:24], Add)
