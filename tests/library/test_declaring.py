"""From declarations to the graph document: kinds of task, verbs, stages, views, and what is refused on the spot."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import syncproof as sp
from syncproof import Access
from syncproof_model.documents import Graph, Use, encode, read
from syncproof_model.fast import check
from tests.library.support import RGBA, add, nothing, queues_of, uses_of


def test_importing_the_package_loads_nothing_heavy():
    heavy = "{'numpy', 'cffi', '_cffi_backend', 'z3', 'syncproof.authoring'} & {*sys.modules}"
    code = f"import sys, syncproof; from syncproof import compiler; assert not {heavy}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_naming_the_library_loads_no_driver(tmp_path):
    code = "import syncproof; syncproof.Gpu; assert 'libvulkan' not in open('/proc/self/maps').read()"
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"SYNCPROOF_CACHE": str(tmp_path)})
    assert not list(tmp_path.iterdir())


def test_the_package_lists_its_names():
    assert {"Gpu", "Head", "READ"} <= set(dir(sp))
    assert all(hasattr(sp, name) for name in sp.__all__)
    assert not hasattr(sp, "Nonsense") and not hasattr(sp, "__wrapped__")


def test_an_empty_graph_completes_and_executes(graph):
    assert [graph.complete().execute().number for _ in range(3)] == [0, 1, 2]


def test_a_task_without_attachments_runs_once_in_each_execution(graph):
    frames = []
    graph.compute("begin").executes(lambda task: frames.append(task.frame))
    graph.complete()
    assert frames == []
    graph.execute(), graph.execute()
    assert frames == [0, 1]


@pytest.mark.parametrize(
    ("kind", "stages", "access", "needs"),
    [
        ("compute", ["COMPUTE_SHADER"], "SHADER_STORAGE_READ", ("compute",)),
        ("raster", ["PRE_RASTERIZATION_SHADERS", "FRAGMENT_SHADER"], "SHADER_STORAGE_READ", ("graphics",)),
        ("transfer", ["ALL_TRANSFER"], "TRANSFER_READ", ("transfer",)),
        ("ray_tracing", ["RAY_TRACING_SHADER"], "SHADER_STORAGE_READ", ("compute",)),
        ("host", ["HOST"], "HOST_READ", ()),
    ],
)
def test_each_kind_of_task_has_its_default_stage(graph, kind, stages, access, needs):
    data = graph.buffer("data", 16)
    graph.clear(data)
    getattr(graph, kind)("task").reads(data).executes(nothing)
    assert uses_of(graph, "task") == tuple(Use("data", stage, (access,)) for stage in stages)
    assert graph.document().tasks[1].needs == needs
    graph.execute()


def test_a_general_task_names_every_stage(graph):
    data, image = graph.buffer("data", 16), graph.image("image", RGBA, (4, 4))
    with pytest.raises(sp.TaskError, match=r"'mixed'.*no default stage"):
        graph.task("mixed").reads(data)
    graph.task("mixed").compute_shader.writes(data).color_attachment.reads_writes(image).executes(nothing)
    assert [use.stage for use in uses_of(graph, "mixed")] == ["COMPUTE_SHADER", "COLOR_ATTACHMENT_OUTPUT"]
    assert graph.document().tasks[0].needs == ("compute", "graphics")


def test_uses_takes_accesses_as_data(graph):
    views = {"a": graph.buffer("a", 4), "b": graph.buffer("b", 4), "depth": graph.image("depth", "D32_SFLOAT", (2, 2))}
    table = [("a", "VERTEX_SHADER", "READ"), ("b", "INDIRECT_COMMAND", "READ"), ("depth", "DEPTH_ATTACHMENT", "READ")]
    task = graph.task("task").executes(nothing)
    for name, stage, mode in table:
        task.uses(Access[stage] | Access[mode], views[name])
    assert [(use.stage, use.access, use.layout) for use in uses_of(graph, "task")] == [
        ("VERTEX_SHADER", ("SHADER_STORAGE_READ",), None),
        ("DRAW_INDIRECT", ("INDIRECT_COMMAND_READ",), None),
        ("EARLY_FRAGMENT_TESTS", ("DEPTH_STENCIL_ATTACHMENT_READ",), "READ_ONLY_OPTIMAL"),
        ("LATE_FRAGMENT_TESTS", ("DEPTH_STENCIL_ATTACHMENT_READ",), "READ_ONLY_OPTIMAL"),
    ]


@pytest.mark.parametrize(
    ("modifiers", "partial", "concurrent"),
    [({}, True, False), ({"discard": True}, False, False), ({"concurrent": True}, False, True)],
)
def test_a_write_is_partial_unless_it_says_otherwise(graph, modifiers, partial, concurrent):
    graph.compute("task").writes(graph.buffer("data", 4), **modifiers).executes(nothing)
    (use,) = uses_of(graph, "task")
    assert (use.partial, use.concurrent) == (partial, concurrent)


@pytest.mark.parametrize(
    ("access", "kind", "cause"),
    [
        (Access.INDIRECT_COMMAND | sp.WRITE, "buffer", "cannot WRITE"),
        (sp.SAMPLE, "buffer", "cannot SAMPLE"),
        (Access.COLOR_ATTACHMENT | sp.WRITE, "buffer", "cannot be made"),
        (Access.DEPTH_ATTACHMENT | sp.READ, "image", "cannot be made"),
        (Access.COMPUTE_SHADER, "buffer", "needs READ, WRITE or SAMPLE"),
        (sp.READ | Access.DISCARD, "buffer", "only a write"),
        (sp.OVERWRITE | Access.CONCURRENT, "buffer", "cannot discard"),
        (Access.HOST | sp.READ, "buffer", "for host tasks"),
        ("read", "buffer", "is not an Access"),
    ],
)
def test_an_access_that_means_nothing_is_refused_at_once(graph, access, kind, cause):
    view = graph.buffer("it", 4) if kind == "buffer" else graph.image("it", RGBA, (2, 2))
    with pytest.raises(sp.TaskError, match=f"'task'.*{cause}"):
        graph.compute("task").uses(access, view)


def test_views_narrow_from_their_own_start(graph):
    image, data = graph.image("image", RGBA, (8, 8), mips=None, layers=6), graph.buffer("data", (10, 2), "vec2")
    views = (
        image.mips(1, None).mips(1).layers(2, 4).layers(1, 2),
        data[2:][1:-4],
        data.bytes(8, 32)[4:8],
        data.bytes(150),
    )
    graph.compute("task").reads(*views).executes(nothing)
    found = [(use.bytes, use.mips, use.layers) for use in uses_of(graph, "task")]
    assert found == [(None, (2, 1), (3, 2)), ((48, 48), None, None), ((12, 4), None, None), ((150, 10), None, None)]


@pytest.mark.parametrize(
    ("narrow", "cause"),
    [
        (lambda image, data: image.mips(2), "out of bounds"),
        (lambda image, data: image.mips(0).mips(1), "out of bounds"),
        (lambda image, data: data.bytes(4, 8).bytes(-1, 2), "out of bounds"),
        (lambda image, data: data[2:9], "out of bounds"),
        (lambda image, data: data[2:2], "empty"),
        (lambda image, data: data[::2], "only as"),
        (lambda image, data: image[:1], "only a buffer"),
        (lambda image, data: image.bytes(0, 1), "image"),
        (lambda image, data: data.mips(0), "an image"),
        (lambda image, data: image.aspect("DEPTH"), "no aspect"),
        (lambda image, data: image.viewed_as("CUBE"), "cannot be viewed"),
        (lambda image, data: data.previous, "not double-buffered"),
    ],
)
def test_a_view_outside_its_resource_is_refused(graph, narrow, cause):
    with pytest.raises(sp.InvalidInput, match=cause):
        narrow(graph.image("image", RGBA, (2, 2), mips=2), graph.buffer("data", 4, "uint"))


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda graph: graph.buffer("taken", 4), "has a resource 'taken' already"),
        (lambda graph: graph.buffer("", 4), "needs a name"),
        (lambda graph: graph.buffer("x" * 5000, 4), "1 to 4096 printable"),
        (lambda graph: graph.compute("\udc80"), "1 to 4096 printable"),
        (lambda graph: graph.image("new", "G8_B8R8_2PLANE_420_UNORM", (2, 2)), "no Y'CbCr"),
        (lambda graph: graph.context.sampler("linear"), "'linear' is not a filter"),
        (lambda graph: graph.context.raster_pipeline(b"", topology="TRIANGLES"), "not a primitive topology"),
        (lambda graph: graph.context.compute_pipeline("blur.comp"), "name a file with a pathlib.Path"),
        (lambda graph: graph.context.compute_pipeline(sp.to_spirv("void main() {}", "frag")), "for that stage"),
        (lambda graph: graph.buffer("new", 0), "positive whole"),
        (lambda graph: graph.buffer("new", 2.5), "positive whole"),
        (lambda graph: graph.buffer("new", 4, "vec5"), "neither a GLSL type"),
        (lambda graph: graph.buffer("new", 4, object), "not plain data"),
        (lambda graph: graph.buffer("new", 4, lifetime="forever"), "a lifetime is one of"),
        (lambda graph: graph.image("new", "R8G8B8A8_UNROM", (2, 2)), "did you mean 'R8G8B8A8_UNORM'"),
        (lambda graph: graph.image("new", RGBA, (2,)), "width, height"),
        (lambda graph: graph.image("new", RGBA, (2, 2), mips=3), "at most 2 mips"),
        (lambda graph: graph.image("new", RGBA, (2, 2), samples=3), "power of two"),
        (lambda graph: graph.external(np.zeros(4)), "not a buffer, image"),
        (lambda graph: graph.compute("task").on_queue("comp9"), "there is no queue 'comp9'"),
        (lambda graph: graph.compute("task").needs("magic"), "'task'.*magic"),
        (lambda graph: graph.compute("task").costs(-1), "'task'"),
        (lambda graph: graph.compute("task").hints(boundry=True), "boundry"),
        (lambda graph: graph.compute("task").after("other"), "not a task of this graph"),
        (lambda graph: graph.compute("task").reads(graph.context.buffer("real", 4)), "graph.external"),
        (lambda graph: graph.compute("task").reads(graph.context.graph().buffer("taken", 4)), "another graph"),
        (lambda graph: graph.context.graph(frames_in_flight=0), "between 1 and 8"),
        (lambda graph: graph.context.graph(ring_size=-1), "negative"),
    ],
)
def test_a_bad_declaration_is_refused_and_adds_no_resource(graph, declare, cause):
    graph.buffer("taken", 4)
    with pytest.raises(sp.InvalidInput, match=cause):
        declare(graph)
    assert list(graph.resources) == ["taken"]


def test_a_callback_with_the_wrong_signature_is_refused_at_declaration(graph):
    with pytest.raises(TypeError, match=r"task\(task\)"):
        graph.compute("task").executes(lambda: None)
    with pytest.raises(TypeError, match=r"accepted\(token\)"):
        graph.compute("task").on_accepted(lambda: None)


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda graph: graph.compute("task"), "no callback"),
        (lambda graph: graph.host("task").executes(nothing), "needs a buffer"),
        (lambda graph: graph.raster("task").on_queue("compute").executes(nothing), "needs graphics.*comp0"),
    ],
)
def test_completing_refuses_a_task_that_cannot_run(graph, declare, cause):
    declare(graph)
    with pytest.raises(sp.TaskError, match=f"'task'.*{cause}"):
        graph.complete()


def test_what_runs_once_cannot_feed_later_frames_through_a_transient(graph):
    data = graph.buffer("data", 1, "uint")
    graph.upload(data, [1], once=True)
    graph.read_back(data)
    with pytest.raises(sp.TaskError, match=r"'upload to data'.*make that persistent"):
        graph.complete()


def test_a_complete_graph_takes_no_more_declarations(graph):
    data = graph.buffer("data", 4)
    task = graph.clear(data)
    before = graph.complete().document()
    for change in (lambda: graph.buffer("more", 4), lambda: graph.compute("more"), lambda: task.costs(2), task.once):
        with pytest.raises(sp.Refused, match="is complete"):
            change()
    assert graph.document() == before


def test_a_failed_completion_can_be_mended(graph):
    task = graph.compute("task")
    with pytest.raises(sp.TaskError):
        graph.complete()
    task.executes(nothing)
    assert graph.execute().number == 0


def test_any_graph_exports_as_contract_json(graph, tmp_path):
    data, history = graph.buffer("data", 4, "uint"), graph.buffer("history", 4, "uint", lifetime="double_buffered")
    add(graph, "first", history.previous, data, 1)
    add(graph, "second", data, history, 1)
    graph.export(tmp_path / "graph.json")
    (tmp_path / "plan.json").write_bytes(encode(graph.plan))
    assert json.loads((tmp_path / "graph.json").read_text())["format"] == "syncproof.graph/1"
    assert check(read(tmp_path / "graph.json", Graph), graph.plan).ok


def test_transient_images_take_optimal_layouts_and_lasting_ones_stay_general(graph):
    a, b = graph.image("a", RGBA, (2, 2), mips=2), graph.image("b", RGBA, (2, 2), lifetime="persistent")
    graph.clear(a)
    graph.compute("apart").samples(a.mips(0), b).writes(a.mips(1)).executes(nothing)
    graph.compute("overlapping").samples(a).writes(a.mips(1)).executes(nothing)
    assert [use.layout for use in uses_of(graph, "apart")] == ["READ_ONLY_OPTIMAL", "GENERAL", "GENERAL"]
    assert [use.layout for use in uses_of(graph, "overlapping")] == ["GENERAL", "GENERAL"]
    graph.execute()


@pytest.mark.parametrize(
    ("topology", "expected"),
    [("single", "gfx0 gfx0 gfx0"), ("same-family", "gfx0 gfx1 gfx1"), ("discrete", "gfx0 comp0 copy0")],
)
def test_a_queue_is_chosen_by_kind_on_any_topology(gpu_for, topology, expected):
    graph = gpu_for(topology).graph()
    for kind in ("graphics", "compute", "transfer"):
        graph.transfer(kind).on_queue(kind).executes(nothing)
    assert [queues_of(graph)[kind] for kind in ("graphics", "compute", "transfer")] == expected.split()
