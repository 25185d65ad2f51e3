"""Transient, persistent, double-buffered and external resources, from frame to frame and from graph to graph."""

import numpy as np
import pytest

import syncproof as sp
from syncproof_conformance.testdevice import starving
from tests.library.support import RGBA, TOPOLOGIES, add, nothing


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_a_persistent_buffer_starts_at_zero_and_is_cleared_on_request(gpu_for, topology):
    graph = gpu_for(topology).graph(frames_in_flight=3)
    total = graph.buffer("total", 2, "uint", lifetime="persistent")
    add(graph, "count", total, total, 1).on_queue("compute")
    graph.request_clear(total)
    with pytest.raises(sp.Refused, match="until the graph has executed"):
        graph.read(total)
    for _ in range(4):
        graph.execute()
    graph.request_clear(total[1:])
    graph.execute()
    assert graph.read(total).tolist() == [5, 1]


@pytest.mark.parametrize("format", [RGBA, "D32_SFLOAT", "BC1_RGB_UNORM_BLOCK"])
def test_a_persistent_image_is_zero_in_every_mip_and_layer(gpu, graph, format):
    dirty = gpu.buffer("dirty", 4096, data=np.full(4096, 255, np.uint8))
    gpu.release(dirty), gpu.wait_idle()
    image = graph.image("image", format, (8, 8), mips=2, layers=2, lifetime="persistent")
    graph.execute()
    ones = np.ones_like(graph.read(image.mips(1)))
    assert not graph.read(image.mips(0)).any() and not graph.read(image.mips(1)).any()

    other = gpu.graph()
    kept = other.image("kept", format, (8, 8), mips=2, layers=2, lifetime="persistent")
    other.upload(kept.mips(1), ones, once=True)
    other.execute(), other.execute()
    assert other.read(kept.mips(1)).all()
    other.request_clear(kept.mips(1))
    other.execute()
    assert not other.read(kept.mips(1)).any()


@pytest.mark.parametrize("in_flight", [1, 2, 3])
def test_double_buffered_copies_change_places_in_every_frame(gpu, in_flight):
    graph = gpu.graph(frames_in_flight=in_flight)
    history = graph.buffer("history", 1, "uint", lifetime="double_buffered")
    add(graph, "step", history.previous, history.current, 10)
    for _ in range(5):
        graph.execute()
    assert (graph.read(history), graph.read(history.previous)) == (50, 40)
    graph.request_clear(history)
    graph.execute()
    assert (graph.read(history), graph.read(history.previous)) == (10, 0)


def test_a_transient_cannot_be_read_between_frames(graph):
    with pytest.raises(sp.InvalidInput, match="use `read_back`"):
        graph.read(graph.buffer("data", 4))


def test_aliasing_shrinks_the_memory_and_keeps_the_result(gpu):
    def chain(**options):
        with gpu.graph(**options) as graph:
            links = [graph.buffer(f"link {number}", 4096, "uint") for number in range(6)]
            graph.clear(links[0], 1)
            for number in range(5):
                add(graph, f"add {number}", links[number], links[number + 1], 2).writes(links[number + 1], discard=True)
            result = graph.read_back(links[-1])
            graph.execute(), graph.execute()
            assert (result.get() == 11).all()
            return graph.memory_size

    assert chain(alias=True) <= chain() / 2 == 6 * 16384 / 2


def test_the_block_size_bounds_each_allocation(gpu):
    def allocations(block_size):
        gpu.wait_idle()  # which frees the graph of the call before
        before = gpu.device.live_objects()["DeviceMemory"]
        graph = gpu.graph(block_size=block_size)
        graph.compute("task").writes(*(graph.buffer(f"part {n}", 4096) for n in range(4))).executes(nothing)
        graph.complete()
        return gpu.device.live_objects()["DeviceMemory"] - before

    assert (allocations(8192), allocations(1 << 20)) == (2, 1)


def test_usage_flags_come_from_the_uses(gpu):
    graph, usage = gpu.graph(image_usage=["TRANSFER_SRC"]), {}
    sampled, target, arguments = graph.image("a", RGBA, (2, 2)), graph.image("b", RGBA, (2, 2)), graph.buffer("c", 16)
    graph.buffer("unused", 1 << 40)
    graph.compute("fill").writes(sampled, arguments).executes(lambda task: None)

    @graph.raster("task").samples(sampled).color_attachment.writes(target).indirect_command.reads(arguments)
    def _(task):
        usage.update({attachment.name: attachment.info.resource.usage for attachment in task.attachments})

    graph.execute()
    assert usage == {
        "a": {"SAMPLED", "STORAGE", "TRANSFER_SRC"},
        "b": {"COLOR_ATTACHMENT", "TRANSFER_SRC"},
        "c": {"INDIRECT_BUFFER", "STORAGE_BUFFER", "SHADER_DEVICE_ADDRESS"},
    }


def test_an_external_buffer_is_swapped_and_grows_with_no_recompile(gpu, graph):
    small, large = gpu.buffer("small", 2, "uint", data=[1, 2]), gpu.buffer("large", 4, "uint", data=[5, 6, 7, 8])
    stream = sp.External(small)
    view = graph.external(stream)
    assert graph.external(stream) is view
    add(graph, "add", view, view, 10)
    result, plan = graph.read_back(view), graph.plan
    graph.execute()
    stream.set(large)
    gpu.release(small)  # while the first frame may still be running
    graph.execute()
    assert (result.get(1).tolist(), result.get().tolist()) == ([11, 12], [15, 16, 17, 18])
    assert graph.plan is plan


def test_an_external_image_is_swapped_for_one_of_another_extent(gpu, graph):
    images = [gpu.image(f"image {side}", RGBA, (side, side)) for side in (2, 4)]
    target = sp.External(images[0])
    graph.clear(graph.external(target), 1)
    for image in images:
        target.set(image)
        graph.execute()
    assert [gpu.read(image).sum() for image in images] == [255 * 16, 255 * 64]


@pytest.mark.parametrize("starved", ["gfx0", "comp0", "copy0"])
def test_externals_that_change_roles_are_still_ordered(gpu, starved):
    a, b = gpu.buffer("a", 1, "uint"), gpu.buffer("b", 1, "uint")
    source, target, graph = sp.External(a), sp.External(b), gpu.graph(frames_in_flight=4)
    middle = graph.buffer("middle", 1, "uint", lifetime="double_buffered")
    graph.copy(graph.external(source), middle).on_queue("transfer")
    add(graph, "add", middle, graph.external(target), 1).on_queue("compute")
    gpu.device.set_order(starving(starved))
    for _ in range(6):
        graph.execute()
        a, b = b, a
        source.set(a), target.set(b)
    assert gpu.read(a) == 6


@pytest.mark.parametrize("starved", ["comp0", "copy0"])
def test_graphs_that_share_an_external_take_turns(gpu, starved):
    shared, producer, consumer = gpu.buffer("shared", 1, "uint"), gpu.graph(), gpu.graph()
    add(producer, "add", producer.external(shared), producer.external(shared), 1).on_queue("compute")
    result = consumer.read_back(consumer.external(shared), queue="transfer")
    gpu.device.set_order(starving(starved))
    for _ in range(2):
        producer.execute(), consumer.execute()
    assert (result.get(1), result.get()) == (1, 2)


def test_an_external_outlives_its_graphs(gpu):
    shared = sp.External(gpu.buffer("shared", 1, "uint"))
    for _ in range(3):
        with gpu.graph() as graph:
            add(graph, "add", graph.external(shared), graph.external(shared), 1)
            graph.execute()
    assert gpu.read(shared.current) == 3


def test_a_replacement_must_fit(gpu, graph):
    buffer, image = sp.External(gpu.buffer("buffer", 4, "uint")), sp.External(gpu.image("image", RGBA, (2, 2)))
    for external, wrong in [
        (buffer, gpu.buffer("floats", 4, "float")),
        (buffer, image.current),
        (image, gpu.image("mips", RGBA, (2, 2), mips=2)),
        (image, None),
    ]:
        with pytest.raises(sp.InvalidInput, match=r"the external '\w+' is a .*, not a "):
            external.set(wrong)

    graph.compute("task").reads(graph.external(buffer)[:2]).samples(graph.external(image)).executes(nothing)
    graph.execute()
    image.set(gpu.image("plain", RGBA, (2, 2), usage=[]))
    with pytest.raises(sp.TaskError, match="'task': it needs SAMPLED of 'image', and 'plain' was made without"):
        graph.execute()
    with pytest.raises(sp.InvalidInput, match="not made for sampling"):
        image.current.sampled()
    image.set(gpu.image("fine", RGBA, (2, 2)))
    buffer.set(gpu.buffer("longer", 8, "uint"))
    with pytest.raises(sp.InvalidInput, match="tasks use parts of 'buffer'"):
        graph.execute()


def test_closing_a_graph_frees_all_that_it_made(gpu):
    def build():
        with gpu.graph() as graph:
            image = graph.image("image", RGBA, (2, 2), lifetime="double_buffered")
            graph.upload(image, np.zeros((2, 2, 4)))
            graph.compute("task").samples(image).executes(lambda task: (task.sampled(image), task.allocate(4)))
            graph.read_back(image)
            for _ in range(4):
                graph.execute()
        gpu.wait_idle()
        return {kind: count for kind, count in gpu.device.live_objects().items() if kind != "CommandPool"}

    assert set(build()) <= {"DescriptorPool", "DescriptorSetLayout", "PipelineLayout", "Sampler", "Semaphore"}


def test_an_object_that_cannot_be_filled_is_not_left_behind(gpu):
    with pytest.raises(sp.InvalidInput, match="has the shape"):
        gpu.buffer("short", 4, "uint", data=[1])
    gpu.wait_idle()
    assert not gpu.device.live_objects()["Buffer"]
