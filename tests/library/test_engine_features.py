"""What an engine needs beyond single tasks: sets, versions, domains, outside work, output layers and recovery."""

import pytest

import syncproof as sp
from syncproof_conformance.testdevice import starving
from tests.library.support import RGBA, TOPOLOGIES, add, nothing, reject


def test_a_resource_set_declares_many_views_for_many_tasks(graph):
    textures, ids = [graph.image(f"texture {number}", RGBA, (1, 1)) for number in range(3)], []
    for texture in textures:
        graph.clear(texture)
    table = graph.resource_set("materials", sp.Access.FRAGMENT_SHADER | sp.SAMPLE, textures)
    for name in ("opaque", "transparent"):
        graph.raster(name).uses_set(table).executes(lambda task: ids.append([*map(task.sampled, textures)]))
    graph.execute()
    assert ids[0] == ids[1] and len(set(ids[0])) == 3
    assert graph.document().tasks[-1].sets == ("materials",) and not graph.document().tasks[-1].uses


def test_a_version_puts_its_producer_first_wherever_that_is_declared(graph):
    data, copy = graph.buffer("data", 1, "uint"), graph.buffer("copy", 1, "uint")
    value = graph.version("five", data)
    graph.copy(data, copy).consumes(value)
    graph.clear(data, 5).produces(value)
    result = graph.read_back(copy)
    graph.execute()
    assert result.get() == 5


def test_zeroing_precedes_versions_and_tasks_that_were_declared_earlier(graph):
    early = graph.transfer("early")
    graph.submit_point()
    made, kept, own = (graph.buffer(name, 1, "uint", lifetime="persistent") for name in ("made", "kept", "own"))
    early.writes(own).executes(lambda task: task.recorder.clear(own, 3))
    fresh, old = graph.version("fresh", made), graph.version("old", kept, imported=True)
    graph.clear(made, 1).produces(fresh), graph.clear(kept, 2)
    results = graph.read_back(made, name="read made"), graph.read_back(kept, name="read kept")
    graph.tasks["read made"].consumes(fresh), graph.tasks["read kept"].consumes(old)
    graph.execute()
    order = [command.task for packet in graph.plan.packets for command in packet.commands]
    assert order.index("zero kept") < order.index("read kept") < order.index("clear kept")
    assert (graph.read(made), graph.read(own), results[1].get()) == (1, 3, 0)
    graph.execute()
    assert results[1].get() == 2


def test_a_previous_copy_has_no_version(graph):
    with pytest.raises(sp.InvalidInput, match="needs no version"):
        graph.version("old", graph.buffer("history", 4, lifetime="double_buffered").previous)


def test_a_domain_synchronizes_memory_that_the_graph_does_not_know(gpu, graph):
    hidden, domain, seen = gpu.buffer("hidden", 1, "uint"), graph.domain("streaming"), graph.buffer("seen", 1, "uint")

    @graph.transfer("write").writes(domain).on_queue("transfer")
    def _(task):
        task.device.vk.vkCmdFillBuffer(task.recorder.handle, hidden.handle, 0, 4, 9)

    reader = graph.transfer("read").reads(domain).writes(seen).on_queue("graphics")
    reader.executes(lambda task: task.recorder.copy(hidden, seen))
    result = graph.read_back(seen)
    gpu.device.set_order(starving("copy0"))
    graph.execute()
    assert result.get() == 9


@pytest.mark.parametrize("how", ["after", "awaits", "execute"])
def test_explicit_order_holds_across_queues(gpu, how):
    earlier, later = gpu.graph(), gpu.graph()
    first = (later if how == "after" else earlier).transfer("first").on_queue("transfer").executes(nothing)
    second = later.compute("second").on_queue("compute").executes(nothing)
    gpu.device.set_order(starving("copy0"))
    tokens = earlier.execute().tokens
    second.after(*[first] * (how == "after")).awaits(*tokens * (how == "awaits"))
    later.execute(after=tokens * (how == "execute")).wait()
    assert gpu.device.history == ["copy0", "comp0"]


def test_costs_hints_and_joins_reach_the_document(graph):
    graph.submit_point()
    graph.task("end").joins().costs(2.5).hints(boundary=True).executes(nothing)
    (task,) = graph.document().tasks
    assert (task.join, task.cost, task.hints.boundary, task.hints.section) == (True, 2.5, True, 1)
    graph.execute()


def test_a_rejected_submission_is_retried_or_discarded(gpu, monkeypatch):
    graph, events = gpu.graph(retries=1), []
    task = graph.compute("task").executes(nothing)
    task.on_accepted(lambda token: events.append("accepted")).on_discarded(lambda: events.append("discarded"))
    reject(monkeypatch, gpu, {0, 2, 3})
    graph.execute()
    with pytest.raises(sp.Rejected):
        graph.execute()
    assert graph.execute().number == 1 and events == ["accepted", "discarded", "accepted"]


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("failing_frame", [0, 1, 2])
@pytest.mark.parametrize("failing_task", ["seed", "step", "paint", "count"])
def test_a_frame_that_fails_anywhere_loses_nothing(gpu_for, topology, failing_frame, failing_task):
    graph, armed, recoveries = gpu_for(topology).graph(alias=True), [], []
    seed, scratch = graph.buffer("seed", 1, "uint", lifetime="persistent"), graph.buffer("scratch", 1, "uint")
    history = graph.buffer("history", 1, "uint", lifetime="double_buffered")
    image, seeded = graph.image("image", "R32_UINT", (1, 1), lifetime="persistent"), graph.version("seeded", seed)

    def fail(_):
        if armed:
            raise armed.pop()

    first = graph.clear(seed, 7).once().produces(seeded)
    older = graph.resource_set("older", sp.Access.COMPUTE_SHADER | sp.READ, [history.previous])
    tasks = {
        "seed": graph.copy(seed, scratch).after(first).consumes(seeded).on_queue("transfer"),
        "step": add(graph, "step", history.previous, history, 1).uses_set(older).on_queue("compute"),
        "paint": graph.copy(scratch, image).on_queue("graphics"),
        "count": graph.copy(history, scratch).on_queue("transfer"),
    }
    tasks[failing_task].hints(boundary=True).before_submit(fail)
    result = graph.read_back(scratch)
    graph.recovery("recover").executes(lambda task: recoveries.append(task.frame))
    for frame in range(5):
        if frame == failing_frame:
            armed.append(KeyError("planted"))
            with pytest.raises(KeyError):
                graph.execute()
        assert graph.execute().number == frame
    assert (result.get(), graph.read(history.previous), graph.read(image), graph.read(seed)) == (5, 4, 7, 7)
    assert recoveries in ([], [failing_frame]) and (recoveries or failing_task != "count")


def test_after_the_device_is_lost_the_graph_refuses_and_the_gpu_closes(gpu, graph, monkeypatch):
    def lose(*_):
        raise sp.DeviceLost("planted")

    graph.clear(graph.buffer("data", 4))
    graph.execute().wait()
    monkeypatch.setattr(gpu.scheduler._timelines.backend, "submit", lose)
    with pytest.raises(sp.DeviceLost):
        graph.execute()
    with pytest.raises(sp.Refused, match="lost"):
        graph.execute()
    gpu.close()
    assert not gpu.device.live_objects()


def test_an_output_layer_is_retired_only_when_its_consumer_is_accepted(gpu, graph, monkeypatch):
    numbers, released = sp.Generations(), []
    layer = graph.buffer("layer", 1, "uint", lifetime="persistent")

    @graph.transfer("draw").writes(layer).on_queue("transfer")
    def _(task):
        if (number := task.drawn(numbers)) is not None:
            task.recorder.clear(layer, number)

    graph.compute("consume").reads(layer).on_queue("graphics").retires(numbers).executes(nothing)
    graph.execute()
    numbers.publish(4, lambda: released.append(4))
    reject(monkeypatch, gpu, {1})
    with pytest.raises(sp.Rejected):
        graph.execute()
    assert numbers.pending == 4
    frame = graph.execute()
    assert numbers.pending is None and not released
    frame.wait()
    assert released == [4] and graph.read(layer) == 4
