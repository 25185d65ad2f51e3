"""The library keeps to the limits of a device unlike lavapipe, or refuses before the command reaches it."""

import types

import numpy as np
import pytest

import syncproof as sp
from syncproof.authoring.commands import transfers
from tests.library.support import RGBA, raster


def test_there_may_be_more_objects_than_allocations(gpu):
    buffers = [gpu.buffer(f"b{n}", n + 1, "uint", data=np.full(n + 1, n), host=n % 2 == 0) for n in range(90)]
    images = [gpu.image(f"i{n}", "R32_UINT", (2, 2), data=np.full((2, 2), n)) for n in range(20)]
    gpu.release(*buffers[::3])
    gpu.wait_idle()
    buffers[::3] = [gpu.buffer(f"again{n}", n + 1, "uint", data=np.full(n + 1, n)) for n in range(0, 90, 3)]
    for made in (buffers, images):
        assert [set(gpu.read(thing).ravel()) for thing in made] == [{n} for n in range(len(made))]


def test_odd_mips_travel_through_a_queue_that_copies_only_whole_ones(gpu):
    graph, texels = gpu.graph(default_queue="transfer"), np.arange(15, dtype=np.uint8).reshape(3, 5)
    first, second = (graph.image(name, "R8_UNORM", (11, 7), mips=2).mips(1) for name in "ab")
    graph.upload(first, texels)
    copy = graph.transfer("copy").on_queue("transfer").reads(first).writes(second)
    copy.executes(lambda task: task.recorder.copy(first, second))
    result = graph.read_back(second)
    graph.execute()
    assert (result.get() == texels).all()


def draw(gpu, commands=lambda recorder, task: recorder.draw(3), format=RGBA, targets=1, layers=1, **state):
    graph, pipeline = gpu.graph(), raster(gpu, **state)
    images = [graph.image(f"target {n}", format, (2, 2), layers=layers, lifetime="persistent") for n in range(targets)]

    @graph.raster("draw").color_attachment.writes(*images)
    def _(task):
        with task.recorder.rendering(*images) as recorder:
            commands(recorder.bind(pipeline), task)

    graph.execute().wait()


def attributes(*arguments, count=1, stride=16):
    return {"vertex_stride": stride, "vertex_attributes": (sp.VertexAttribute(*arguments),) * count}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"targets": 5}, "5 colour attachments"),
        ({"layers": 3}, "3 layers"),
        ({"commands": lambda recorder, task: recorder.draw_indirect(task.allocate(32), 2)}, "2 indirect draws"),
        ({"format": "R32_UINT", "fragment": None, "blend": sp.Blend()}, "cannot blend into R32_UINT"),
        ({"blend": sp.Blend("SRC1_COLOR")}, "dualSrcBlend"),
        ({"topology": "LINE_LIST_WITH_ADJACENCY"}, "geometryShader"),
        (attributes("D32_SFLOAT"), "vertices of D32_SFLOAT"),
        (attributes("R32_SFLOAT", count=1000), "1000 vertex attributes"),
        (attributes("R32_SFLOAT", 1 << 20), "1048576 bytes before a vertex attribute"),
        (attributes("R32_SFLOAT", stride=1 << 20), "1048576 bytes in a vertex"),
    ],
)
def test_a_draw_beyond_the_device_is_refused(gpu, arguments, cause):
    with pytest.raises(sp.Unavailable, match=cause):
        draw(gpu, **arguments)


def test_a_draw_at_the_limits_runs(gpu):
    draw(gpu, lambda recorder, task: recorder.draw_indirect(task.allocate(16)), targets=4, layers=2, fragment=None)


def test_a_sampler_mode_needs_its_feature(gpu):
    with pytest.raises(sp.Unavailable, match="samplerMirrorClampToEdge"):
        gpu.sampler(address="MIRROR_CLAMP_TO_EDGE")


@pytest.mark.parametrize("size", [(257, 256), (-1, 1), (0, 1, 1 << 31)], ids=str)
def test_too_many_rays_are_refused(gpu, size):
    graph, pipeline = gpu.graph(), gpu.ray_tracing_pipeline("void main() {}")
    rays = graph.ray_tracing("trace").writes(graph.buffer("hits", 4, lifetime="persistent"))
    rays.executes(lambda task: task.recorder.bind(pipeline).trace_rays(*size))
    with pytest.raises(sp.TaskError, match=r"'trace'.*rays"):
        graph.execute()


def test_a_structure_beyond_the_device_is_refused(gpu):
    triangle, graph = gpu.mesh("triangle", np.eye(3)), gpu.graph()
    with pytest.raises(sp.Unavailable, match="5 instances"):
        gpu.scene("crowd", [sp.Instance(triangle)] * 5)
    with pytest.raises(sp.Unavailable, match="5 triangles"):
        gpu.mesh("soup", np.zeros((15, 3)))
    with pytest.raises(sp.Unavailable, match="5 geometries"):
        graph.acceleration_structure("parts", [sp.Triangles(graph.buffer("points", 3, "vec3"))] * 5)


def test_unaligned_geometry_is_refused(gpu):
    graph = gpu.graph()
    with pytest.raises(sp.InvalidInput, match="multiple of 8"):
        graph.acceleration_structure("boxes", sp.Boxes(graph.buffer("corners", 7, "float")[1:]))
    odd = graph.buffer("points", 3, np.dtype([("position", "f4", 3), ("flag", "u1")]))
    with pytest.raises(sp.InvalidInput, match="multiple of 4"):
        graph.acceleration_structure("triangle", sp.Triangles(odd))


def test_compressed_images_are_copied_only_between_equal_blocks():
    def side(format):
        return types.SimpleNamespace(name=format, format=format)

    with pytest.raises(sp.InvalidInput, match="blit converts"):  # lavapipe has no ASTC images to try it on
        transfers._image_regions(side("ASTC_4x4_UNORM_BLOCK"), side("ASTC_8x8_UNORM_BLOCK"))


def test_a_blit_from_a_volume_goes_to_the_first_layer_only(gpu):
    graph = gpu.graph()
    volume = graph.external(gpu.image("volume", RGBA, (2, 2, 2)))
    layer = graph.external(gpu.image("array", RGBA, (2, 2), layers=2)).layers(1)
    graph.transfer("blit").reads(volume).writes(layer).executes(lambda task: task.recorder.blit(volume, layer))
    with pytest.raises(sp.TaskError, match="first layer"):
        graph.execute()


def test_the_tables_shrink_to_what_a_set_may_hold(device, monkeypatch):
    properties, asked = device.adapter.properties, []

    def least(ctype):
        found = properties(ctype)
        if ctype == "VkPhysicalDeviceVulkan11Properties":
            found.maxPerSetDescriptors = 1024
        return found

    def support(_device, info, answer):
        asked.append(sum(info.pBindings[n].descriptorCount for n in range(info.bindingCount)))
        answer.supported = asked[-1] < 5000

    monkeypatch.setattr(device.adapter, "properties", least)
    monkeypatch.setattr(device.vk, "vkGetDescriptorSetLayoutSupport", support)
    with sp.Gpu(device, validate=True) as gpu:
        assert asked[0] == 33024 and sum(gpu.tables.capacity.values()) == asked[-1] == 4352
        assert gpu.image("image", RGBA, (1, 1)).sampled() == 1


@pytest.mark.parametrize(("result", "error"), [(-1, sp.VulkanError), (-4, sp.DeviceLost), (2, sp.TimedOut)])
def test_a_failed_wait_for_the_swapchains_fence_is_no_success(gpu, monkeypatch, result, error):
    graph, unchecked = gpu.graph(), gpu.device.vk.unchecked
    graph.clear(graph.presents(gpu.swapchain((2, 2))))
    graph.execute()
    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr(gpu.device.vk, "unchecked", lambda it: (lambda *_: result) if "Fences" in it else unchecked(it))
        graph.execute()
    assert graph.execute().number == 1
