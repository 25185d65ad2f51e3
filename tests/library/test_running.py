"""What changes while a graph runs: switches, reused commands, failures, rebuilds, queues and the device itself."""

import numpy as np
import pytest

import syncproof as sp
from syncproof.authoring.commands import immediate
from syncproof.vulkan import memory, pipelines
from syncproof.vulkan.api import address, text
from syncproof.vulkan.device import Device
from syncproof.vulkan.instance import Lavapipe
from syncproof_conformance.testdevice import Traits, shuffled, starving
from syncproof_conformance.testdevice.driver import ManyQueueDriver
from syncproof_model.fast import check
from tests.library.support import ADD, RGBA, TOPOLOGIES, Add, add, compute, nothing, queues_of, spirv, uses_of


def counter(graph, name="count", lifetime="persistent"):
    return graph.buffer(name, 1, "uint", lifetime=lifetime)


def failing_once():
    errors = [KeyError("planted")]

    def fail(*_):
        if errors:
            raise errors.pop()

    return fail


# Failures


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("where", ["before_submit", "on_accepted", "executes"])
def test_a_second_try_finishes_the_frame_and_repeats_nothing(gpu_for, topology, where):
    graph = gpu_for(topology).graph(alias=True)
    count, before, after = counter(graph), counter(graph, "before", "transient"), counter(graph, "after")
    screen = graph.presents(graph.context.swapchain((4, 4)))
    graph.clear(screen, 1), graph.copy(count, before).on_queue("transfer")
    add(graph, "count", count, count, 1).on_queue("compute")
    last = graph.transfer("last").reads(before).writes(after).hints(boundary=True).after(graph.tasks["count"])
    fail = failing_once()
    last.executes(lambda task: (where == "executes" and fail(), task.recorder.copy(before, after)))
    if where != "executes":
        getattr(last, where)(fail)
    graph.read_back(screen, name="shot"), graph.tasks["shot"].after(last)
    with pytest.raises(KeyError):
        graph.execute()
    for frame in range(3):
        assert (graph.execute().number, graph.read(count), graph.read(after)) == (frame, frame + 1, frame)
        assert graph.staging["shot"].get().min() == 255


def test_a_host_task_is_not_repeated(graph):
    count = counter(graph)
    graph.host("count").reads_writes(count).executes(lambda task: np.add(task.array(count), 1, task.array(count)))
    fail = failing_once()
    graph.host("fail").reads(count).executes(lambda task: task.frame and fail())
    graph.execute()
    with pytest.raises(KeyError):
        graph.execute()
    assert (graph.execute().number, graph.read(count)) == (1, 2)


def test_a_swapchain_stays_with_a_failed_frame_until_that_is_finished_or_closed(gpu, graph):
    swapchain = gpu.swapchain((4, 4))
    first = graph.clear(graph.presents(swapchain))
    graph.compute("last").after(first).hints(boundary=True).before_submit(failing_once()).executes(nothing)
    with pytest.raises(KeyError):
        graph.execute()
    with pytest.raises(sp.Refused, match="failed frame to finish"):
        swapchain.resize((8, 8))
    graph.close()
    swapchain.resize((8, 8))
    assert swapchain.extent == (8, 8)


def test_a_gpu_is_recreated_after_its_device_is_lost(monkeypatch):
    def lose(*_):
        raise sp.DeviceLost("planted")

    with sp.Gpu("lavapipe", validate=True) as gpu:
        graph, buffer, device = gpu.graph(), gpu.buffer("old", 4), gpu.device
        graph.clear(graph.buffer("data", 4))
        monkeypatch.setattr(gpu.scheduler._timelines.backend, "submit", lose)
        with pytest.raises(sp.DeviceLost):
            graph.execute()
        gpu.recreate()
        with pytest.raises(sp.Stale, match="recreated"):
            graph.execute()
        with pytest.raises(sp.InvalidInput, match="released"):
            gpu.read(buffer)
        graph = gpu.graph()
        add(graph, "add", count := counter(graph), count, 3)
        graph.execute()
        assert graph.read(count) == 3 and device.closed


# Switches


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_a_task_is_switched_off_for_a_frame(gpu_for, topology):
    graph, heard = gpu_for(topology).graph(alias=True), []
    image = graph.image("image", "R32_UINT", (1, 1))
    graph.upload(image, [[1]], queue="transfer")
    graph.clear(image, 2).when("two").on_queue("compute").on_accepted(heard.append)
    result, plan = graph.read_back(image, queue="graphics"), graph.plan
    assert [(graph.execute(two=two), int(result.get()[0, 0]))[1] for two in (0, 1, 1, 0)] == [1, 2, 2, 1]
    assert graph.plan is plan and len(heard) == 2
    assert uses_of(graph, "clear image")[0].partial, "lavapipe keeps discarded contents, and another driver may not"
    with pytest.raises(sp.TaskError, match="the keyword 'two' switches it"):
        graph.execute()


def test_a_variant_that_reads_what_nothing_wrote_is_refused(graph):
    data = counter(graph, lifetime="transient")
    graph.clear(data, 1).when("a"), graph.clear(data, 2).unless("a").when("b")
    result = graph.read_back(data)
    with pytest.raises(sp.TaskError, match="no task that is switched on writes it"):
        graph.execute(a=False, b=False)
    assert (graph.execute(a=False, b=True).number, result.get()) == (0, 2)


# Reuse


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_a_reusable_task_records_once_for_each_set_of_objects(gpu_for, topology):
    gpu, calls = gpu_for(topology), []
    graph, pipeline, amounts = gpu.graph(), compute(gpu, ADD, Add), [1]
    history, source = counter(graph, lifetime="double_buffered"), sp.External(gpu.buffer("a", 1, "uint", data=[10]))

    def record(task):
        calls.append(task.name)
        task.recorder.bind(pipeline, amount=amounts[0]).dispatch(1)

    graph.compute("step", Add(source=history.previous, target=history)).reusable().executes(record)
    graph.compute("other", Add(source=graph.external(source), target=(out := counter(graph, "out")))).reusable()(record)
    for _ in range(10):
        graph.execute()
    assert (graph.read(history), graph.read(out), calls.count("step")) == (10, 11, 3)
    source.set(gpu.buffer("b", 1, "uint", data=[20]))
    graph.execute()
    assert graph.read(out) == 21
    amounts[0] = 5
    graph.record_again()
    graph.execute()
    assert (graph.read(history), graph.read(out)) == (16, 25)
    graph.execute(), graph.execute()
    gpu.release(pipeline)
    with pytest.raises(sp.TaskError, match="the pipeline was released"):
        graph.execute()


@pytest.mark.parametrize("use", [lambda t: t.frame, lambda t: t.arguments, lambda t: t.allocate(4)])
def test_a_reusable_task_cannot_depend_on_its_frame(graph, use):
    graph.compute("task").reusable().executes(use)
    with pytest.raises(sp.TaskError, match="its commands are reused"):
        graph.execute()


def test_a_pipeline_is_bound_again_after_raw_commands(gpu_for):
    gpu = gpu_for("single")
    graph, other, pipeline = gpu.graph(reorder=False), compute(gpu, "void main() {}"), compute(gpu, ADD, Add)
    count = counter(graph)

    def record(task):
        commands = task.recorder.handle if task.name == "raw" else None
        task.recorder.bind(pipeline, amount=1).dispatch(1)
        if commands:
            task.device.vk.vkCmdBindPipeline(commands, other.bind_point, other.handle)

    for name in ("first", "raw", "last"):
        graph.compute(name, Add(source=count, target=count)).executes(record)
    graph.execute()
    assert graph.read(count) == 3


# Rebuilding


def test_a_rebuilt_graph_keeps_what_lasts(gpu):
    def build(size, old=None):
        graph = gpu.graph(keep=old)
        views = [
            graph.buffer("counts", size, "uint", lifetime="persistent"),
            counter(graph, "history", "double_buffered"),
            graph.image("image", "R32_SFLOAT", (size, size), mips=None, lifetime="persistent"),
        ]
        graph.upload(views[0], np.full(size, 100), once=True), graph.clear(views[2], 0.5).once()
        add(graph, "count", views[0], views[0], 1), add(graph, "step", views[1].previous, views[1], 1)
        return graph, views

    old, _ = build(2)
    for _ in range(3):
        old.execute()
    unfinished, _ = build(3, old)
    old.close()
    graph, (counts, history, image) = build(4, unfinished)
    graph.clear(fresh := counter(graph, "fresh"), 9).once()
    assert graph.read(history) == 3
    graph.execute()
    assert (graph.read(counts).tolist(), graph.read(history), graph.read(fresh)) == ([104, 104, 1, 1], 4, 9)
    assert (graph.read(image.mips(0)) == 0.5).all() and graph.read(image.mips(2)) == 0.5


def test_contents_of_another_type_are_not_kept_silently(gpu, graph):
    counter(graph)
    graph.execute()
    rebuilt = gpu.graph(keep=graph)
    rebuilt.buffer("count", 1, "float", lifetime="persistent")
    with pytest.raises(sp.InvalidInput, match="elements of 'count' have changed"):
        rebuilt.complete()


def test_a_resource_is_handed_over_without_a_copy(gpu, graph):
    add(graph, "first", count := counter(graph), count, 1).on_queue("compute")
    gpu.device.set_order(starving("comp0"))
    graph.execute()
    handed, following = graph.hand_over(count), gpu.graph()
    graph.close()
    add(following, "second", view := following.external(handed), view, 10).on_queue("graphics")
    following.execute()
    assert gpu.read(handed) == 11
    buffers = gpu.device.live_objects()["Buffer"]
    gpu.release(handed)
    gpu.wait_idle()
    assert gpu.device.live_objects()["Buffer"] == buffers - 1


# Queues


@pytest.mark.parametrize("lifetime", ["transient", "persistent"])
@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_within_a_section_queues_may_read_or_write_concurrently(gpu, kind, lifetime):
    graph = gpu.graph(explicit_submit=True, alias=True)
    it = (
        graph.buffer("it", 4, lifetime=lifetime)
        if kind == "buffer"
        else graph.image("it", RGBA, (2, 2), lifetime=lifetime)
    )
    for queue in ("graphics", "compute"):
        graph.compute(f"write {queue}").writes(it, concurrent=True).on_queue(queue).executes(nothing)
    graph.submit_point()
    for queue in ("graphics", "compute"):
        task = graph.compute(f"read {queue}").on_queue(queue).executes(nothing)
        task.reads(it) if kind == "buffer" else task.samples(it)
    for _ in range(3):
        graph.execute()
    assert [queues_of(graph)[f"{verb} compute"] for verb in ("write", "read")] == ["comp0", "comp0"]


@pytest.mark.parametrize("workers", [0, 2])
def test_without_reordering_callbacks_run_in_list_order_across_queues(gpu_for, workers):
    graph, called = gpu_for(workers=workers).graph(reorder=False), []
    for number, queue in enumerate(["compute", "graphics", "transfer", "compute", "graphics", "transfer", "compute"]):
        graph.transfer(f"task {number}").on_queue(queue).executes(lambda task: called.append(task.index))
    graph.execute()
    assert called == list(range(7))


def test_every_queue_of_the_device_can_be_used(device_for):
    everything = ("graphics", "compute", "transfer")
    shape = [(0, everything), *[(1, everything[1:])] * 4, *[(2, everything[2:])] * 2]
    offered = sp.Topology(tuple(sp.Queue(f"q{n}", family, caps) for n, (family, caps) in enumerate(shape)))
    driver = ManyQueueDriver(Lavapipe(), offered, Traits(), shuffled(0))
    with Device("all", driver) as device, sp.Gpu(device, checker=check, validate=True) as gpu:
        driver.name_queues({queue.handle: name for name, queue in device.queues.items()})
        graph, names = gpu.graph(), [queue.id for queue in gpu.queues]
        assert names == ["gfx0", "comp0", "comp1", "comp2", "comp3", "copy0", "copy1"]
        data = graph.buffer("data", 7, "uint", lifetime="persistent")
        for number, name in enumerate(names):
            graph.clear(data[number : number + 1], number).on_queue(name)
        graph.execute()
        assert graph.read(data).tolist() == list(range(7)) and {*queues_of(graph).values()} == {*names}


def test_timing_feedback_moves_a_task_in_a_running_graph(gpu, graph, monkeypatch):
    history, seen = gpu.scheduler._planner.history, []
    record = history.record
    monkeypatch.setattr(
        history, "record", lambda task, queue, _, *rest: record(task, queue, 1 + (queue != "comp0"), *rest)
    )
    add(graph, "blur", count := counter(graph), count, 1).hints(timing="any")
    for _ in range(90):
        graph.execute()
        seen.append(queues_of(graph)["blur"])
    assert {*seen} == {"gfx0", "comp0"} and {*seen[-20:]} == {"comp0"} and graph.read(count) == 90


def test_a_running_graph_moves_away_from_a_queue_that_stays_busy(gpu, graph, monkeypatch):
    graph.compute("blur").costs(8).executes(nothing)
    graph.execute()
    assert queues_of(graph) == {"blur": "gfx0"}
    timelines = gpu.scheduler._timelines
    backlog = timelines.backlog
    for _ in range(40):
        graph.execute()
    assert queues_of(graph) == {"blur": "gfx0"}, "its own frames are no pressure"
    monkeypatch.setattr(timelines, "backlog", lambda: (own := backlog()) | {"gfx0": own["gfx0"] + 100})
    for _ in range(40):
        graph.execute()
    assert queues_of(graph) == {"blur": "comp0"}


# Within a callback


def test_a_callback_makes_temporary_objects(gpu, graph):
    out = graph.image("out", "R32_UINT", (1, 1), lifetime="persistent")

    @graph.transfer("task").writes(out)
    def _(task):
        buffer = task.temporary(task.gpu.buffer("scratch", 1, "uint", data=[task.frame]))
        image = task.temporary(task.gpu.image("scratch", "R32_UINT", (1, 1)))
        task.recorder.copy(buffer, image)
        task.recorder.barrier()
        task.recorder.copy(image, out)

    for _ in range(3):
        graph.execute()
    assert graph.read(out) == 2 and gpu.device.live_objects()["Image"] == 1


def test_a_full_ring_can_be_asked(gpu):
    graph, given = gpu.graph(ring_size=32), []
    graph.compute("task").executes(lambda task: given.extend(bool(task.try_allocate(size)) for size in (16, 32, 16, 1)))
    graph.execute()
    assert given == [True, False, True, False]


@pytest.mark.parametrize("type", ["uint8", "float", "double", "int16_t", sp.struct("Mixed", a="float", b="uint")])
def test_a_u32_clears_any_buffer(graph, type):
    graph.clear(data := graph.buffer("data", 4, type), np.uint32(0xDEADBEEF))
    result = graph.read_back(data)
    graph.execute()
    assert {*result.get().view(np.uint32).tolist()} == {0xDEADBEEF}


def test_an_imported_pipeline_binds_like_any_other(gpu, graph):
    handle = pipelines.compute_pipeline(gpu.device, gpu.layout, spirv(ADD, "comp", Add))
    pipeline, count = gpu.import_pipeline(handle, "compute", Add), counter(graph)
    task = graph.compute("task", Add(source=count, target=count))
    task.executes(lambda task: task.recorder.bind(pipeline, amount=4).dispatch(1))
    graph.execute()
    gpu.release(pipeline)
    assert graph.read(count) == 4 and not gpu.device.live_objects()["Pipeline"]


def test_a_presentation_contributor_comes_after_all_that_is_declared(gpu, graph):
    shots = []

    def overlay(graph, screen):
        graph.clear(screen, 1, name="overlay")
        shots.append(graph.read_back(screen))

    def faulty(graph, screen):
        graph.clear(screen, 0.5, name="faulty")
        raise KeyError

    graph.clear(graph.presents(gpu.swapchain((2, 2)), contributors=[faulty, overlay]), 0, name="scene")
    with pytest.raises(KeyError):
        graph.complete()
    graph.execute()
    assert list(graph.tasks)[:2] == ["scene", "overlay"] and shots[0].get().min() == 255


def test_resources_have_their_ids_as_debug_names(gpu, graph, monkeypatch):
    names = {}
    monkeypatch.setattr(
        gpu.device.vk,
        "vkSetDebugUtilsObjectNameEXT",
        lambda _, it: names.update({it.objectHandle: text(it.pObjectName)}),
    )
    views = [
        graph.external(sp.External(gpu.buffer("object", 4), "slot")),
        graph.presents(gpu.swapchain((2, 2)), "screen"),
        graph.image("image", RGBA, (2, 2)),
        counter(graph, lifetime="double_buffered"),
    ]
    seen = []
    task = graph.transfer("task").writes(*views)
    task.executes(lambda task: seen.append([names[address(task.info(view).handle)] for view in views]))
    for _ in range(3):
        graph.execute()
    assert seen == [["slot", "screen", "image", "count"]] * 3


@pytest.mark.parametrize("size", [1, 1000, 5000])
def test_contents_go_through_staging_where_memory_is_not_unified(gpu, monkeypatch, size):
    monkeypatch.setattr(memory.Memory, "_is_unified", lambda *_: False)
    monkeypatch.setattr(immediate, "_STAGING", 1024)
    data, buffer = np.arange(size, dtype=np.uint16), gpu.buffer("data", size, "uint16_t")
    assert not hasattr(buffer, "mapped") and not gpu.read(buffer).any()
    gpu.write(buffer, data[::-1])
    image = gpu.image("image", "R16_UINT", (size, 1), data=data)
    assert (gpu.read(buffer) == data[::-1]).all() and (gpu.read(image) == data).all()
