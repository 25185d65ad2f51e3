"""Built-in clears, copies, blits, uploads and readbacks, to and from NumPy."""

import numpy as np
import pytest

import syncproof as sp
from tests.library.support import RGBA, queues_of


def round_trip(graph, view, data):
    graph.upload(view, data)
    result = graph.read_back(view)
    graph.execute()
    return result.get()


@pytest.mark.parametrize(
    ("format", "size", "layers", "shape", "dtype"),
    [
        (RGBA, (3, 2), 1, (2, 3, 4), "u1"),
        ("R8_SNORM", (3, 1), 1, (1, 3), "i1"),
        ("R16G16_SFLOAT", (3, 2), 4, (4, 2, 3, 2), "f2"),
        ("R32_UINT", (3, 2, 5), 1, (5, 2, 3), "u4"),
        ("A2B10G10R10_UNORM_PACK32", (3, 2), 1, (2, 3), "u4"),
        ("D16_UNORM", (3, 2), 1, (2, 3), "u2"),
        ("BC1_RGB_UNORM_BLOCK", (10, 4), 1, (1, 3, 8), "u1"),
    ],
)
def test_an_image_is_an_array_of_its_own_numbers(graph, format, size, layers, shape, dtype):
    data = (np.arange(np.prod(shape)) % 100).reshape(shape).astype(dtype)
    found = round_trip(graph, graph.image("image", format, size, layers=layers), data)
    assert found.dtype == dtype and np.array_equal(found, data)


@pytest.mark.parametrize(("format", "depth"), [("D32_SFLOAT_S8_UINT", 0.25), ("D24_UNORM_S8_UINT", 1234)])
def test_depth_and_stencil_go_one_aspect_at_a_time(graph, format, depth):
    image = graph.image("image", format, (2, 2))
    with pytest.raises(sp.InvalidInput, match="one aspect at a time"):
        graph.upload(image, np.zeros((2, 2)))
    graph.upload(image.aspect("DEPTH"), np.full((2, 2), depth))
    graph.upload(image.aspect("STENCIL"), [[1, 2], [3, 4]])
    results = [graph.read_back(image.aspect(aspect)) for aspect in ("DEPTH", "STENCIL")]
    graph.execute()
    assert (results[0].get() == depth).all() and results[1].get().tolist() == [[1, 2], [3, 4]]
    assert set(queues_of(graph).values()) == {"gfx0"}


def test_a_buffer_view_reads_back_in_its_own_form(graph):
    data, numbers = graph.buffer("data", (4, 2), "vec2"), np.arange(16.0).reshape(4, 2, 2)
    graph.upload(data, numbers[::-1].astype(">f8"))
    rows, raw = graph.read_back(data[1:3]), graph.read_back(data.bytes(4, 4))
    graph.execute()
    assert np.array_equal(rows.get(), numbers[::-1][1:3]) and raw.get().tobytes() == np.float32(13).tobytes()


@pytest.mark.parametrize("data", [b"\1\0\0\0\2\0\0\0", np.array([1, 2], ">u4"), [1, 2]], ids=["bytes", "array", "list"])
def test_an_untyped_buffer_takes_anything_of_its_size(graph, data):
    assert round_trip(graph, graph.buffer("data", 8), data).view(np.uint32).tolist() == [1, 2]


Pair = sp.struct("Pair", left="uint", right="float")


@pytest.mark.parametrize(
    ("type", "data", "cause"),
    [
        ("uint", [1, 2, 3], r"shape \(2,\), and the data has \(3,\)"),
        ("uint", b"short", "8 bytes, and the data has 5"),
        ("uint", [0.5, 1], "does not fit"),
        ("uint", [-1, 1], "does not fit"),
        ("uint", [np.nan, 1], "does not fit"),
        ("float", None, "does not fit"),
        ("float", ["1", "2"], "does not fit"),
        (Pair, np.zeros(2), "does not fit"),
        ("uint8", [2**40], "not a number of 32 bits"),
    ],
)
def test_data_that_does_not_fit_is_refused_and_declares_nothing(graph, type, data, cause):
    with pytest.raises(sp.InvalidInput, match=cause):
        graph.upload(graph.buffer("data", 2, type), data)
    assert not graph.tasks


def test_an_upload_owns_its_data_until_it_is_set_again(graph):
    data, numbers = graph.buffer("data", 2, Pair), np.array([(1, 0.5), (2, 1.5)], Pair)
    upload, result = graph.upload(data, numbers), graph.read_back(data)
    numbers["left"] = 9
    graph.execute()
    upload.set([(3, 0), (4, 0)])
    graph.execute()
    assert (result.get(1)["left"].tolist(), result.get()["left"].tolist()) == ([1, 2], [3, 4])


@pytest.mark.parametrize("in_flight", [1, 3])
def test_a_readback_holds_one_result_for_each_frame_in_flight(gpu, in_flight):
    graph = gpu.graph(frames_in_flight=in_flight)
    data = graph.buffer("data", 1, "uint")
    graph.transfer("number").writes(data).executes(lambda task: task.recorder.clear(data, task.frame))
    result = graph.read_back(data)
    with pytest.raises(sp.Refused, match="holds 0 frames"):
        result.get()
    frames = [graph.execute() for _ in range(7)]
    assert [result.get(ago)[0] for ago in range(in_flight)] == [6, 5, 4][:in_flight]
    assert frames[-1].done
    with pytest.raises(sp.Refused, match=f"none {in_flight} ago"):
        result.get(in_flight)


@pytest.mark.parametrize(
    ("type", "count", "value"),
    [("uint", 3, 0xDEADBEEF), ("int", 3, -5), ("vec2", 3, 0.25), ("uint16", 3, 7), ("uint8", 5, 9), (Pair, 1, 0)],
)
def test_a_buffer_is_cleared_to_a_number_of_its_type(graph, type, count, value):
    data = graph.buffer("data", count, type)
    graph.clear(data, value)
    result = graph.read_back(data)
    graph.execute()
    assert np.array_equal(result.get(), np.full_like(result.get(), value))


def test_a_clear_and_a_copy_touch_only_their_ranges(graph):
    source, target = graph.buffer("source", 4, "uint"), graph.buffer("target", 6, "uint")
    graph.upload(source, [1, 2, 3, 4])
    graph.clear(target, 7)
    graph.clear(target[1:2], 8)
    graph.copy(source[1:3], target[3:5])
    graph.copy(target[:1], target[2:3])
    result = graph.read_back(target)
    graph.execute()
    assert result.get().tolist() == [7, 8, 7, 2, 3, 7]


@pytest.mark.parametrize(
    ("format", "value", "aspect", "expected"),
    [
        (RGBA, (1, 0, 0.2, 1), "COLOR", [255, 0, 51, 255]),
        ("R32G32_SINT", (-1, 2), "COLOR", [-1, 2]),
        ("R32_UINT", 2**32 - 1, "COLOR", 2**32 - 1),
        ("D32_SFLOAT", 0.5, "DEPTH", 0.5),
        ("D32_SFLOAT_S8_UINT", (0.5, 3), "STENCIL", 3),
    ],
)
def test_an_image_is_cleared_to_a_colour_or_a_depth_and_stencil(graph, format, value, aspect, expected):
    image = graph.image("image", format, (2, 2))
    graph.clear(image, value)
    result = graph.read_back(image.aspect(aspect))
    graph.execute()
    assert result.get()[1, 1].tolist() == expected


def test_images_are_copied_by_mips_and_layers_and_through_buffers(gpu, graph):
    data = np.arange(16, dtype=np.uint8).reshape(2, 2, 4)
    source = gpu.image("source", RGBA, (4, 4), mips=3, data=np.ones((4, 4, 4), int))
    gpu.write(source, data, mip=1)
    target, between = graph.image("target", RGBA, (2, 2), mips=2, layers=2), graph.buffer("between", 16)
    graph.copy(graph.external(source).mips(1, 2), target.layers(1))
    graph.copy(target.mips(0).layers(1), between)
    graph.copy(between, target.mips(0).layers(0))
    result = graph.read_back(target.mips(0))
    graph.execute()
    assert np.array_equal(result.get(), [data, data])
    assert gpu.read(source).all() and not gpu.read(source, mip=2).any()


def test_a_blit_scales_and_converts(graph):
    source, target = graph.image("source", "R32_SFLOAT", (2, 2)), graph.image("target", RGBA, (1, 1))
    graph.upload(source, [[0, 0.4], [0.2, 0.2]])
    graph.blit(source, target)
    result = graph.read_back(target)
    graph.execute()
    assert result.get().ravel().tolist() == [51, 0, 0, 255]


def image(graph, format=RGBA, size=(4, 4), **options):
    return graph.image(f"image {len(graph.resources)}", format, size, **options)


def buffer(graph, count, type="uint8"):
    return graph.buffer(f"buffer {len(graph.resources)}", count, type)


REFUSED = [
    (lambda g: g.copy(buffer(g, 8), buffer(g, 4)), "sizes .* differ: 8 and 4"),
    (lambda g: g.copy((same := buffer(g, 12))[:8], same[4:]), "overlap"),
    (lambda g: g.copy(same := image(g), same), "overlap"),
    (lambda g: g.copy(buffer(g, 8), image(g)), "sizes .* differ: 8 and 64"),
    (lambda g: g.copy(buffer(g, 66)[2:], image(g)), "multiple of 4"),
    (lambda g: g.copy(image(g, mips=2), buffer(g, 64)), "one at a time"),
    (lambda g: g.copy(image(g, samples=4), buffer(g, 64)), "multisampled"),
    (lambda g: g.copy(image(g), image(g, "B8G8R8A8_UNORM")), "blit converts"),
    (lambda g: g.copy(image(g), image(g, size=(2, 2))), "extents"),
    (lambda g: g.blit(image(g), image(g, "R8G8B8A8_UINT")), "kinds of number"),
    (lambda g: g.blit(image(g), image(g, "BC1_RGB_UNORM_BLOCK")), "no BLIT_DST"),
    (lambda g: g.blit(image(g, "D16_UNORM"), image(g, "D16_UNORM")), "NEAREST"),
    (lambda g: g.blit(buffer(g, 4), image(g)), "not an image"),
    (lambda g: g.clear(buffer(g, 8)[1:]), "cuts one"),
    (lambda g: g.clear(buffer(g, 2, "double"), 1), "at most 4 bytes"),
    (lambda g: g.clear(buffer(g, 4), 2**32), "does not fit"),
    (lambda g: g.clear(image(g), (1, 2, 3)), "1 or 4 numbers"),
    (lambda g: g.clear(image(g, "D32_SFLOAT"), 2), "from 0 to 1"),
    (lambda g: g.clear(image(g, "BC1_RGB_UNORM_BLOCK")), "compressed"),
    (lambda g: g.clear(g.domain("domain")), "no memory"),
    (lambda g: g.read_back(g.domain("domain")), "no array"),
    (lambda g: g.read_back(image(g, mips=2)), "one mip"),
]


@pytest.mark.parametrize(("declare", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_transfer_that_vulkan_would_not_define_is_refused(lasting_graph, declare, cause):
    with pytest.raises(sp.InvalidInput, match=cause):
        declare(lasting_graph)
        lasting_graph.execute()


def test_built_in_tasks_have_names_of_their_own(graph):
    data = graph.buffer("data", 8)
    names = [
        graph.clear(data).name,
        graph.clear(data).name,
        graph.clear(data[:4]).name,
        graph.clear(data, name="x").name,
    ]
    assert names == ["clear data", "clear data #1", "clear data (bytes [0, 4])", "x"]
