"""What the original libraries leave undefined is here either right by default, or an error that names the task."""

import contextlib
import threading

import numpy as np
import pytest

import syncproof as sp
from syncproof_model.documents import Verdict, Violation
from tests.library.support import ADD, RGBA, TOPOLOGIES, Add, add, compute, nothing, raster


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_a_plain_write_keeps_what_it_does_not_touch(gpu_for, topology):
    gpu = gpu_for(topology)
    graph, pipeline = gpu.graph(alias=True), raster(gpu)
    image = graph.image("image", RGBA, (4, 2))
    graph.upload(image, np.full((2, 4, 4), 7), queue="transfer")

    @graph.raster("left half").color_attachment.writes(image)
    def _(task):
        with task.recorder.rendering(image) as recorder:
            recorder.viewport(0, 0, 2, 2)
            recorder.bind(pipeline).draw(3)

    result = graph.read_back(image)
    graph.execute()
    assert result.get()[0].tolist() == [[255, 0, 0, 255]] * 2 + [[7] * 4] * 2


@pytest.mark.parametrize(("discard", "transfers"), [(False, True), (True, False)])
def test_discarding_is_the_opt_in_that_spares_the_ownership_transfer(graph, discard, transfers):
    data = graph.buffer("data", 4, "uint")
    graph.upload(data, [1, 2, 3, 4], queue="transfer")
    graph.compute("write").writes(data, discard=discard).on_queue("compute").executes(nothing)
    barriers = [
        entry for packet in graph.plan.packets for command in packet.commands for entry in command.barriers or ()
    ]
    assert any(entry.src_family == 2 and entry.dst_family == 1 for entry in barriers) == transfers


class Scene:
    def __init__(self, graph):
        self.data, self.other = graph.buffer("data", 16, "uint"), graph.buffer("other", 16, "uint")
        self.image = graph.image("image", RGBA, (4, 4), mips=2, layers=2)
        self.history = graph.buffer("history", 4, lifetime="double_buffered")


UNDECLARED = {
    "address": lambda task, s: task.address(s.other),
    "info": lambda task, s: task.info(s.other),
    "host address": lambda task, s: task.host_address(s.other),
    "more bytes": lambda task, s: task.address(s.data[:9]),
    "whole buffer": lambda task, s: task.info(s.data),
    "other mip": lambda task, s: task.id(s.image.mips(1).layers(0)),
    "other layer": lambda task, s: task.view(s.image.mips(0)),
    "other copy": lambda task, s: task.address(s.history.previous),
    "copy from": lambda task, s: task.recorder.copy(s.other[:8], s.data[:8]),
    "copy to": lambda task, s: task.recorder.copy(s.data[:8], s.other[:8]),
    "copy in another stage": lambda task, s: task.recorder.copy(s.history, s.data[:1]),
    "clear what it reads": lambda task, s: task.recorder.clear(s.data[:8]),
    "blit": lambda task, s: task.recorder.blit(s.image.mips(0), s.image.mips(1)),
    "render": lambda task, s: task.recorder.rendering(s.image.mips(0).layers(0)).__enter__(),
    "not a view": lambda task, s: task.address(4),
}


@pytest.mark.parametrize("attempt", UNDECLARED.values(), ids=UNDECLARED)
def test_an_undeclared_resource_or_range_is_an_error_naming_the_task(lasting_graph, attempt):
    scene, submitted = Scene(lasting_graph), []
    lasting_graph.clear(scene.other).on_accepted(submitted.append)
    task = (
        lasting_graph.compute("culprit")
        .reads(scene.data[:8], scene.image.mips(0).layers(0), scene.history)
        .needs("graphics")
    )
    task.transfer.reads(scene.data[:8]).executes(lambda task: attempt(task, scene))
    with pytest.raises(sp.TaskError, match="task 'culprit': it cannot") as raised:
        lasting_graph.execute()
    assert raised.value.task == "culprit" and not submitted


def test_a_range_may_be_narrower_than_an_attachment_or_span_two(lasting_graph):
    data, found = lasting_graph.buffer("data", 16, "uint"), []
    task = lasting_graph.compute("task").reads(data[:8]).writes(data[8:])
    task.executes(lambda task: found.extend([task.address(data), task.address(data[2:3])]))
    lasting_graph.execute()
    assert found[1] - found[0] == 8


def test_parts_in_different_layouts_make_no_one_view(graph):
    image = graph.image("image", RGBA, (2, 2), mips=2)
    graph.clear(image)
    graph.compute("task").samples(image.mips(0)).writes(image.mips(1)).executes(lambda task: task.view(image))
    with pytest.raises(sp.TaskError, match="declared in different ways"):
        graph.execute()


def test_sampling_without_samples_is_an_error(lasting_graph):
    image = lasting_graph.image("image", RGBA, (2, 2))
    lasting_graph.compute("blur").reads(image).executes(lambda task: task.sampled(image))
    with pytest.raises(sp.TaskError, match=r"'blur': it cannot sample 'image', which needs SAMPLE.*only READ"):
        lasting_graph.execute()


def test_a_shader_that_samples_a_storage_slot_does_not_compile(gpu):
    class Blur(sp.Head):
        image = sp.ImageId(sp.READ)

    with pytest.raises(sp.InvalidInput, match=r":2: 'sampled' : no such field"):
        gpu.compute_pipeline("void main() {\n texture(sp_sampler2D(push.image), vec2(0)); }", Blur)


@pytest.mark.parametrize("write", ["push.source.at[0] = 1", "atomicAdd(push.source.at[0], 1)", "set(push.source)"])
def test_a_shader_that_writes_through_a_read_pointer_does_not_compile(write):
    helper = "void set(Add_source pointer) { pointer.at[0]++; }" * write.startswith("set")
    with pytest.raises(sp.InvalidInput, match="writes through Add_source, which is readonly"):
        sp.to_spirv(f"{helper} void main() {{ {write}; }}", "comp", Add)


class Slots(sp.Head):
    numbers = sp.Pointer(sp.READ, "uint")
    results = sp.Pointer(sp.WRITE, "uint")
    source = sp.ImageId(sp.READ)
    targets = sp.ImageIndex(sp.WRITE, mips=1)
    vertices = sp.Pointer(sp.Access.VERTEX_SHADER | sp.READ, "uint")


@pytest.mark.parametrize(
    ("statement", "refusal"),
    [
        ("push.results.at[push.numbers.at[0]] = imageLoad(sp_uimage2D(push.source), ivec2(0)).r", None),
        ("imageStore(sp_uimage2D(push.targets[0]), imageSize(sp_uimage2D(push.targets[0])) - 1, uvec4(1))", None),
        ("push.results.at[0] += 1", "push.results for 'results', which needs READ"),
        ("atomicAdd(push.results.at[0], 1)", "push.results for 'results', which needs READ"),
        ("imageStore(sp_uimage2D(push.source), ivec2(0), uvec4(1))", "push.source for 'source', which needs WRITE"),
        ("imageAtomicOr(sp_atomic_uimage2D(push.source), ivec2(0), 1)", "push.source for 'source', which needs WRITE"),
        ("push.results.at[0] = imageLoad(sp_uimage2D(push.targets[0]), ivec2(0)).r", "'targets', which needs READ"),
        ("push.results.at[0] = push.vertices.at[0]", "'vertices', which needs READ in COMPUTE_SHADER"),
    ],
)
def test_a_shader_is_held_to_the_modes_and_stages_of_its_head(gpu, graph, statement, refusal):
    buffers = {
        name: graph.buffer(name, 1, "uint", lifetime="persistent") for name in ("numbers", "results", "vertices")
    }
    images = {name: graph.image(name, "R32_UINT", (1, 1), lifetime="persistent") for name in ("source", "targets")}
    pipeline = compute(gpu, f"void main() {{ {statement}; }}", Slots)
    graph.compute("task", Slots(**buffers, **images)).executes(lambda task: task.recorder.bind(pipeline).dispatch(1))
    with pytest.raises(sp.TaskError, match=f"'task'.*{refusal}") if refusal else contextlib.nullcontext():
        assert graph.execute().number == 0


def test_a_block_that_is_only_partly_read_only_may_be_written():
    block = "layout(buffer_reference) buffer Mixed { readonly uint given; uint made; };"
    assert sp.to_spirv(f"{block} void main() {{ Mixed it = Mixed(uint64_t(16)); it.made = 1; }}", "comp")


def test_swapping_an_external_during_execution_is_an_error(gpu, graph):
    first, second = gpu.buffer("first", 4), gpu.buffer("second", 4)
    external = sp.External(first, "stream")
    graph.compute("task").reads(graph.external(external)).executes(lambda task: external.set(second))
    with pytest.raises(sp.Refused, match="'stream' cannot be swapped while"):
        graph.execute()
    assert external.current is first
    external.set(second)
    assert external.current is second


LATE_USES = {
    "address": lambda task, kept, data: kept.address,
    "write": lambda task, kept, data: kept.write(b"late"),
    "copy": lambda task, kept, data: task.recorder.copy(kept, data),
}


@pytest.mark.parametrize("use", LATE_USES.values(), ids=LATE_USES)
def test_a_ring_allocation_is_an_error_after_its_task(gpu_for, use):
    graph, kept = gpu_for("single").graph(), []
    data = graph.buffer("data", 4)
    graph.transfer("owner").writes(data).executes(lambda task: kept.append(task.allocate(4)))
    graph.transfer("thief").writes(data).executes(lambda task: use(task, kept[0], data))
    with pytest.raises(sp.Refused, match="ring allocation of task 'owner'"):
        graph.execute()


def test_an_interface_is_an_error_after_its_callback_or_on_another_thread(graph):
    data, kept, errors = graph.buffer("data", 4), [], []

    def elsewhere(task):
        try:
            task.recorder.clear(data)
        except sp.Refused as error:
            errors.append(str(error))

    @graph.transfer("task").writes(data)
    def _(task):
        kept.append(task)
        thread = threading.Thread(target=elsewhere, args=[task])
        thread.start(), thread.join()

    graph.execute()
    elsewhere(kept[0])
    assert "another thread" in errors[0] and "after its callback" in errors[1]


def test_a_host_array_that_was_kept_cannot_reach_the_buffer(graph):
    data, kept = graph.buffer("data", 2, "uint", lifetime="persistent"), []
    graph.host("task").writes(data).executes(lambda task: kept.append(task.array(data)))
    graph.execute()
    with pytest.raises(ValueError, match="read-only"):
        kept[0][0] = 1


def test_a_command_needs_its_capability_even_where_the_queue_has_it(gpu_for):
    gpu = gpu_for("single")
    graph, pipeline = gpu.graph(), compute(gpu, "void main() {}")
    graph.transfer("task").executes(lambda task: task.recorder.bind(pipeline))
    with pytest.raises(sp.TaskError, match=r"without `.needs\('compute'\)`"):
        graph.execute()


def test_a_tracked_buffer_cannot_be_used_behind_the_graphs_back(gpu, graph):
    real, target = gpu.buffer("real", 4), graph.buffer("target", 4)
    graph.clear(graph.external(real))
    graph.transfer("task").writes(target).executes(lambda task: task.recorder.copy(real, target))
    with pytest.raises(sp.TaskError, match="the graph tracks 'real'"):
        graph.execute()


def test_one_object_cannot_stand_for_two_resources(gpu, graph):
    first, second = gpu.buffer("first", 1, "uint"), sp.External(gpu.buffer("second", 1, "uint"))
    add(graph, "add", graph.external(first), graph.external(second), 1)
    graph.execute()
    second.set(first)
    with pytest.raises(sp.InvalidInput, match="'first' stands for both 'first' and 'second'"):
        graph.execute()


def test_what_was_released_is_an_error(gpu, graph):
    real, pipeline = gpu.buffer("real", 1, "uint"), compute(gpu, ADD, Add)
    graph.clear(graph.external(real))
    graph.execute()
    other = gpu.graph()
    other.compute("task").executes(lambda task: task.recorder.bind(pipeline))
    gpu.release(real, pipeline)
    for stale in (graph, other):
        with pytest.raises(sp.InvalidInput, match="was released"):
            stale.execute()


def test_a_closed_graph_or_gpu_refuses(gpu, graph):
    data = graph.buffer("data", 4)
    graph.clear(data)
    result = graph.read_back(data)
    with graph:
        graph.execute()
    with pytest.raises(sp.Refused, match="is closed"):
        graph.execute()
    with pytest.raises(sp.InvalidInput, match="was released"):
        result.get()
    gpu.close()
    for late in (gpu.graph, lambda: gpu.buffer("late", 4), graph.execute, result.get):
        with pytest.raises(sp.Refused, match="Gpu is closed"):
            late()


def test_executing_within_a_callback_is_refused(gpu, graph):
    graph.compute("task").executes(lambda task: gpu.graph().execute())
    with pytest.raises(sp.Refused, match="only one can at a time"):
        graph.execute()


@pytest.mark.parametrize("refused", ["plan", "receipt"])
def test_a_checker_that_objects_stops_the_graph(gpu_for, refused):
    def checker(graph, plan, receipt):
        ok = (receipt is None) != (refused == "plan")
        return Verdict(ok, () if ok else (Violation("hazard.planted", "as planted"),))

    graph, ran = gpu_for(checker=checker).graph("checked"), []
    graph.compute("task").executes(ran.append)
    with pytest.raises(sp.VerificationError, match=f"the {refused} of the graph 'checked':\n  hazard.planted: as"):
        graph.execute()
    assert bool(ran) == (refused == "receipt")


def test_receipts_are_checked_in_flat_memory(graph):
    history = graph.buffer("history", 1, "uint", lifetime="double_buffered")
    add(graph, "add", history.previous, history, 1)
    sizes = []
    for _ in range(20):
        graph.execute()
        sizes.append(len(graph.receipt.submissions))
    assert sizes[0] < sizes[10] == sizes[19]


def test_what_the_layer_says_is_raised(graph):
    data = graph.buffer("data", 4)

    @graph.transfer("twice").writes(data)
    def _(task):
        task.recorder.clear(data)
        task.recorder.clear(data)

    with pytest.raises(sp.ValidationError, match="WRITE-AFTER-WRITE"):
        graph.execute()
