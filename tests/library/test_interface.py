"""What a callback is given, and the options that act around it."""

import ctypes

import numpy as np
import pytest

import syncproof as sp
from syncproof.vulkan import bindless
from syncproof.vulkan.api import NULL, text
from syncproof_conformance.testdevice import starving
from tests.library.support import RGBA, add, compute, nothing, queues_of

INLINE = """
layout(buffer_reference, scalar) buffer Numbers { float at[]; };
layout(push_constant, scalar) uniform Push {
    int whole; Numbers target; Numbers given; StorageIndex image; SampledId texture; vec2 pair; } push;
void main() {
    push.target.at[0] = push.whole + push.pair.y + push.given.at[1];
    push.target.at[1] = imageLoad(sp_image2D(push.image), ivec2(0)).r
        + texelFetch(sp_texture2D(push.texture), ivec2(0), 0).r;
}
"""


@pytest.mark.parametrize("tracked", [True, False], ids=["tracked", "static"])
def test_an_inline_task_pushes_addresses_ids_and_numbers(gpu, graph, tracked):
    pipeline, texture = compute(gpu, INLINE), gpu.image("texture", "R32_SFLOAT", (1, 1), data=[[0.25]])
    table = gpu.buffer("table", 2, "float", data=[0, 100])
    target, image = graph.buffer("target", 2, "float"), graph.image("image", "R32_SFLOAT", (1, 1))
    view = graph.external(texture) if tracked else None
    graph.clear(image, 2)

    @graph.compute("inline").writes(target).reads(image).samples(view)
    def _(task):
        given, sampled = (
            (task.allocate([0.0, 100.0]), task.sampled(view)) if tracked else (table.address, texture.sampled())
        )
        task.recorder.bind(pipeline, -3, task.address(target), given, np.uint32(task.id(image)), sampled, (0, 0.5))
        task.recorder.dispatch(1)

    result = graph.read_back(target)
    graph.execute()
    assert result.get().tolist() == [97.5, 2.25]


def test_the_interface_describes_the_task_and_its_attachments(gpu, graph):
    image, data = graph.image("image", RGBA, (8, 4), mips=3, layers=2), graph.buffer("data", 4, "uint", host=True)
    part, seen = image.mips(1).layers(1), []
    graph.compute("first").writes(part).executes(nothing)

    @graph.compute("second").samples(part).writes(data[1:], None).reads(graph.domain("domain")).on_queue("comp0")
    def _(task):
        seen.append((task.name, task.index, task.queue, task.frame, task.arguments, task.device is gpu.device))
        info = task.info(part)
        assert (info.extent, info.mips, info.layers, info.format) == ((4, 2, 1), (1, 1), (1, 1), RGBA)
        assert info.layout == "READ_ONLY_OPTIMAL" and NULL not in (info.handle, task.view(part), task.recorder.handle)
        assert [(a.name, a.access & ~sp.Access.COMPUTE_SHADER, a.info is None) for a in task.attachments] == [
            ("image", sp.SAMPLE, False),
            ("data", sp.WRITE, False),
            ("", sp.WRITE, True),
            ("domain", sp.READ, True),
        ]
        assert (task.address(None), task.id(None), task.sampled(None), task.host_address(None)) == (0, 0, 0, 0)
        assert task.view(None) == NULL
        ctypes.memmove(task.host_address(data[1:]), b"\7\0\0\0", 4)
        assert task.info(data[1:]).buffer.mapped[4] == 7

    graph.execute(time=1.5)
    assert seen == [("second", 1, "comp0", 0, {"time": 1.5}, True)]


def test_raw_handles_serve_for_any_other_command(graph):
    data = graph.buffer("data", 1, "uint")

    @graph.transfer("raw").writes(data)
    def _(task):
        task.device.vk.vkCmdUpdateBuffer(task.recorder.handle, task.info(data).handle, 0, 4, b"\x2a\0\0\0")

    result = graph.read_back(data)
    graph.execute()
    assert result.get() == 42


def test_a_task_orders_its_own_commands_with_a_barrier(graph):
    data = graph.buffer("data", 2, "uint")

    @graph.transfer("task").reads_writes(data, discard=True)
    def _(task):
        task.recorder.clear(data[:1], 3)
        task.recorder.barrier()
        task.recorder.copy(data[:1], data[1:])

    result = graph.read_back(data)
    graph.execute()
    assert result.get().tolist() == [3, 3]


def test_host_tasks_work_on_arrays_between_device_tasks(gpu, graph):
    shared, seen = gpu.buffer("shared", 2, "uint", data=[1, 2], host=True), []
    middle, view = graph.buffer("middle", 2, "uint"), graph.external(shared)
    add(graph, "before", view, middle, 10)

    @graph.host("double").writes(middle[1:]).reads(view)
    def _(task):
        task.array(middle[1:])[0] *= 2
        seen.append(task.array(view).tolist())
        assert not task.array(view).flags.writeable

    add(graph, "after", middle, view, 0)
    graph.execute(), graph.execute()
    gpu.write(shared, [5, 5])
    graph.execute()
    assert seen == [[1, 2], [11, 24], [5, 5]]


def test_a_host_task_needs_a_host_visible_external(gpu, graph):
    graph.host("task").reads(graph.external(gpu.buffer("far", 4))).executes(nothing)
    with pytest.raises(sp.TaskError, match="needs host-visible memory of 'far'"):
        graph.complete()


def test_ring_memory_is_reused_only_after_its_frame_has_run(gpu):
    graph = gpu.graph(frames_in_flight=3, ring_size=20)
    log = graph.buffer("log", (8, 2), "uint", lifetime="persistent")

    @graph.transfer("task").writes(log).on_queue("transfer")
    def _(task):
        task.allocate(1)
        task.recorder.copy(task.allocate([task.frame + 1]), log[task.frame : task.frame + 1].bytes(4))

    gpu.device.set_order(starving("copy0"))
    for _ in range(8):
        graph.execute()
    assert graph.read(log)[:, 1].tolist() == list(range(1, 9))


MISUSES = [
    (lambda task, data: task.allocate(2**50), "raise the graph's `ring_size`"),
    (lambda task, data: task.allocate(0), "at least one byte"),
    (lambda task, data: task.allocate(4).write(b"12", 3), "do not fit an allocation of 4"),
    (lambda task, data: task.host_address(data), "not host-visible"),
    (lambda task, data: task.array(data), "cannot map"),
    (lambda task, data: task.structure(data), "not an acceleration structure"),
    (lambda task, data: task.recorder.dispatch(1), "until it has bound a ComputePipeline"),
    (lambda task, data: task.recorder.draw(3), "until it has bound a RasterPipeline"),
    (lambda task, data: task.recorder.viewport(0, 0, 1, 1), "only within"),
    (lambda task, data: task.recorder.bind(task.arguments["pipeline"]).dispatch(-1), "takes from 0 to"),
    (lambda task, data: task.recorder.bind(task.arguments["pipeline"], bytes(300)), "pushes 300 bytes"),
    (lambda task, data: task.recorder.bind(task.arguments["pipeline"], "text"), "not a number"),
    (lambda task, data: task.recorder.bind(task.arguments["pipeline"], amount=1), "in order"),
    (lambda task, data: task.recorder.bind(task.arguments["pipeline"]).dispatch_indirect(task.allocate(8)), "reads 12"),
]


@pytest.mark.parametrize(("misuse", "cause"), MISUSES, ids=[cause for _, cause in MISUSES])
def test_a_misuse_names_the_task(gpu, graph, misuse, cause):
    data = graph.buffer("data", 4)
    graph.compute("task").writes(data).executes(lambda task: misuse(task, data))
    with pytest.raises(sp.TaskError, match=f"^task 'task': .*{cause}"):
        graph.execute(pipeline=compute(gpu, "void main() {}"))


def test_a_ring_of_size_zero_is_off(gpu):
    graph = gpu.graph(ring_size=0)
    graph.compute("task").executes(lambda task: task.allocate(1))
    with pytest.raises(sp.TaskError, match="do not fit the frame's 0"):
        graph.execute()


def test_concurrent_writers_share_a_batch_and_a_reader_follows_both(gpu_for):
    class Count(sp.Head):
        total = sp.Pointer(sp.READ_WRITE | sp.Access.CONCURRENT, "uint")

    gpu = gpu_for("single")
    graph, pipeline = gpu.graph(), compute(gpu, "void main() { atomicAdd(push.total.at[0], 1); }", Count)
    total = graph.buffer("total", 1, "uint")
    graph.clear(total)
    for name in ("left", "right"):
        graph.compute(name, Count(total=total)).executes(lambda task: task.recorder.bind(pipeline).dispatch(50))
    result = graph.read_back(total)
    graph.execute()
    commands = [command.task for command in graph.plan.packets[0].commands]
    assert abs(commands.index("left") - commands.index("right")) == 1 and result.get() == 100


def two_chains(graph, calls):
    for chain in "ab":
        data = graph.buffer(chain, 4)
        for step in "12":
            graph.compute(chain + step).writes(data).executes(lambda task: calls.append(task.name))


@pytest.mark.parametrize(("reorder", "expected"), [(True, "a1 b1 a2 b2"), (False, "a1 a2 b1 b2")])
def test_independent_tasks_are_reordered_unless_that_is_off(gpu_for, reorder, expected):
    graph, calls = gpu_for("single").graph(reorder=reorder), []
    two_chains(graph, calls)
    graph.execute()
    assert calls == expected.split()


def test_pre_and_post_task_callbacks_surround_every_task(gpu):
    calls = []
    graph = gpu.graph(pre_task=lambda task: calls.append(f"<{task.name}"), post_task=lambda task: calls.append(">"))
    data = graph.buffer("data", 4)
    graph.clear(data, name="clear")
    graph.compute("mine").reads(data).executes(lambda task: calls.append("!"))
    graph.execute()
    assert "".join(calls) == "<clear><mine!>"


@pytest.mark.parametrize("labels", [True, False])
def test_labels_nest_graph_batch_and_task(gpu_for, monkeypatch, labels):
    gpu, marks = gpu_for("single"), []
    colors = (1, 0, 0, 1), (0.5, 0, 0, 1), (0.25, 0, 0, 1)

    def begin(_commands, label):
        marks.append(f"({text(label.pLabelName)}:{label.color[0]:g}")

    monkeypatch.setattr(gpu.device.vk, "vkCmdBeginDebugUtilsLabelEXT", begin)
    monkeypatch.setattr(gpu.device.vk, "vkCmdEndDebugUtilsLabelEXT", lambda _: marks.append(")"))
    graph = gpu.graph("frame", labels=labels, label_colors=colors)
    two_chains(graph, [])
    graph.execute()
    expected = "(frame:1(batch 0:0.5(a1:0.25)(b1:0.25))(batch 1:0.5(a2:0.25)(b2:0.25)))"
    assert "".join(marks) == expected * labels


def test_the_default_queue_takes_every_task_without_a_pin(gpu):
    graph = gpu.graph(default_queue="compute")
    two_chains(graph, [])
    graph.compute("pinned").on_queue("gfx0").executes(nothing)
    assert queues_of(graph) == dict.fromkeys(["a1", "a2", "b1", "b2"], "comp0") | {"pinned": "gfx0"}


@pytest.mark.parametrize("image_barriers", [True, False])
def test_image_barriers_can_give_way_to_global_ones(gpu_for, image_barriers):
    graph = gpu_for("single").graph(image_barriers=image_barriers)
    image = graph.image("image", RGBA, (2, 2))
    for name in "ab":
        graph.compute(name).writes(image).executes(nothing)
    assert graph.plan.packets[0].commands[2].barriers[0].resource == ("image" if image_barriers else None)


@pytest.mark.parametrize("has_submit_point", [True, False])
def test_explicit_submit_lets_queues_meet_only_at_submit_points(gpu, has_submit_point):
    graph = gpu.graph(explicit_submit=True)
    data = graph.buffer("data", 4)
    graph.compute("writer").writes(data).on_queue("compute").executes(nothing)
    if has_submit_point:
        graph.submit_point()
    graph.compute("reader").reads(data).on_queue("graphics").executes(nothing)
    if has_submit_point:
        assert len(graph.execute().tokens) == 2
    else:
        with pytest.raises(sp.InvalidInput, match=r"writer.*reader|reader.*writer"):
            graph.execute()


def test_timestamps_time_every_task(gpu):
    graph = gpu.graph(timestamps=True)
    two_chains(graph, [])
    graph.execute().wait()
    (frame,) = graph.timings().frames
    assert {task.task for packet in frame.packets for task in packet.tasks} == {"a1", "a2", "b1", "b2"}


def test_workers_record_in_parallel_with_the_same_result(gpu_for):
    graph = gpu_for(workers=3).graph()
    totals = [graph.buffer(queue, 1, "uint", lifetime="persistent") for queue in ("gfx0", "comp0")]
    for total in totals:
        add(graph, f"add on {total.name}", total, total, 2).on_queue(total.name)
    for _ in range(5):
        graph.execute()
    assert [graph.read(total) for total in totals] == [10, 10]


def test_table_entries_are_given_back_and_can_run_out(gpu_for, device, monkeypatch):
    monkeypatch.setitem(bindless.CAPACITY, "SAMPLED_IMAGE", 3)
    monkeypatch.setattr(device, "features", device.features - {"nullDescriptor"})  # index 0 is kept back all the same
    gpu = gpu_for()
    images = [gpu.image(f"image {number}", RGBA, (1, 1)) for number in range(3)]
    assert [images[0].sampled(), images[1].sampled(), images[0].sampled()] == [1, 2, 1]
    with pytest.raises(sp.Unavailable, match="full at 3"):
        images[2].sampled()
    gpu.release(images[0]), gpu.wait_idle()
    assert images[2].sampled() == 1


def test_the_device_is_chosen_by_a_setting(monkeypatch, device):
    monkeypatch.setenv("SYNCPROOF_DEVICE", "lavapipe")
    with sp.Gpu(topology="single") as gpu:
        assert "llvmpipe" in gpu.device.adapter.name
    assert gpu.device.closed
    with pytest.raises(sp.InvalidInput, match="unknown topology 'many'"):
        sp.Gpu(topology="many")
    with pytest.raises(sp.InvalidInput, match="has its topology already"):
        sp.Gpu(device, "single")
    with pytest.raises(sp.InvalidInput, match="workers"):
        sp.Gpu(device, workers=-1)
    monkeypatch.setenv("SYNCPROOF_DEVICE", "a device that nobody has")
    with pytest.raises(sp.Unavailable, match="a device that nobody has"):
        sp.Gpu()
