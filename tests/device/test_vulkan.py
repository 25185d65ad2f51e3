"""The layer over Vulkan: structures, names, devices, resources, memory and pipelines."""

import contextlib
import gc
import itertools
import json
import random
import threading

import pytest

from syncproof.vulkan import device as device_module
from syncproof.vulkan import instance as instance_module
from syncproof.vulkan import shaders
from syncproof.vulkan.adapter import Family, _family, adapters
from syncproof.vulkan.api import NULL, Functions, VulkanError, chain, extensions_of, lib, new, text
from syncproof.vulkan.device import Device
from syncproof.vulkan.instance import Instance, Lavapipe
from syncproof.vulkan.memory import Memory, Span
from syncproof.vulkan.names import access_mask, format_name, format_value, layout_value, stage_mask
from syncproof.vulkan.pipelines import compute_pipeline, pipeline_layout
from syncproof.vulkan.resources import Buffer, Image, buffer_usage, image_usage
from syncproof.vulkan.shaders import compile_glsl
from syncproof.vulkan.toolchain import Toolchain
from syncproof_model.documents import TOPOLOGIES, InvalidInput, Queue, Topology, Unavailable

RGBA = "R8G8B8A8_UNORM"


def test_a_structure_gets_its_type_and_counts_and_keeps_what_it_points_to():
    info = new(
        "VkInstanceCreateInfo",
        pApplicationInfo=new("VkApplicationInfo", pEngineName="é"),
        ppEnabledLayerNames=["a", "b"],
    )
    gc.collect()
    churn = [new("VkApplicationInfo", pEngineName="x") for _ in range(100)]
    assert (info.sType, info.enabledLayerCount) == (lib.VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, 2)
    assert (text(info.pApplicationInfo.pEngineName), text(info.ppEnabledLayerNames[1])) == ("é", "b")
    assert churn[0].sType == lib.VK_STRUCTURE_TYPE_APPLICATION_INFO


def test_a_chain_can_be_searched():
    head = chain(
        new("VkSemaphoreCreateInfo"),
        new("VkExportSemaphoreCreateInfo"),
        new("VkSemaphoreTypeCreateInfo", initialValue=7),
    )
    assert [link.initialValue for link in extensions_of(head, "VkSemaphoreTypeCreateInfo")] == [7]


def test_short_names_have_the_specifications_values():
    assert stage_mask(["COPY", "RAY_TRACING_SHADER"]) == 0x100000000 | 0x200000
    assert stage_mask(["OPTICAL_FLOW_NV"]) == 0x20000000
    assert access_mask(["SHADER_STORAGE_WRITE", "NONE"]) == 0x400000000
    assert layout_value("PRESENT_SRC") == 1000001002
    assert format_value("ASTC_4X4_UNORM_BLOCK") == 157
    assert format_name(37) == RGBA
    with pytest.raises(Unavailable, match="DATA_GRAPH"):
        stage_mask(["DATA_GRAPH_ARM"])


def test_an_error_result_raises_and_a_missing_command_is_unavailable(device):
    query = device.instance.vk.vkGetPhysicalDeviceImageFormatProperties
    with pytest.raises(VulkanError, match="VK_ERROR_FORMAT_NOT_SUPPORTED"):
        query(device.adapter.handle, format_value("ASTC_4x4_UNORM_BLOCK"), 1, 0, 16, 0, new("VkImageFormatProperties"))
    with pytest.raises(Unavailable, match="vkCmdDraw"):
        Functions(lambda *_: NULL, NULL).vkCmdDraw()
    assert not hasattr(device.vk, "__wrapped__")


def test_usage_follows_from_accesses_and_layouts():
    assert buffer_usage(["UNIFORM_READ", "HOST_WRITE", "SHADER_WRITE"]) == {"UNIFORM_BUFFER", "STORAGE_BUFFER"}
    assert image_usage(RGBA, ["TRANSFER_READ"], ["GENERAL", "ATTACHMENT_OPTIMAL"]) == {
        "TRANSFER_SRC",
        "COLOR_ATTACHMENT",
    }
    assert image_usage("D16_UNORM", [], ["ATTACHMENT_OPTIMAL", "READ_ONLY_OPTIMAL"]) == {
        "DEPTH_STENCIL_ATTACHMENT",
        "SAMPLED",
    }


def test_objects_are_counted_and_destroyed_once(device):
    image = Image(device, RGBA, (8, 4, 1), ["SAMPLED"], mips=4, layers=2, concurrent=True, name="né")
    memory = Memory(device, [image])
    assert image.view(mips=(1, 1)) is image.view(mips=(1, 1))
    assert image.mip_extent(3) == (1, 1, 1)
    assert device.live_objects() == {"Image": 1, "ImageView": 1, "DeviceMemory": 1}
    memory.free()
    memory.free()


def test_closing_destroys_what_is_left_and_the_layer_agrees():
    with Device(choice="lavapipe") as device:
        Memory(device, [Buffer(device, 4, ["TRANSFER_SRC"])])
    device.close()
    assert (device.live_objects(), device.take_messages()) == ({}, [])


def test_the_layer_is_heard_every_time_and_only_when_asked_for(device):
    for _ in range(12):
        Buffer(device, 4, []).destroy()
    assert [str(message)[:23] for message in device.take_messages()] == ["VUID-VkBufferCreateInfo"] * 12
    with Device(choice="lavapipe", validate=False) as plain:
        Buffer(plain, 4, [], name="unchecked")
        assert plain.take_messages() == []


def test_what_a_device_cannot_do_is_unavailable(device):
    with pytest.raises(Unavailable, match="Teleporting needs warp"):
        device.require("Teleporting", "synchronization2", "warp")
    with pytest.raises(Unavailable, match="allows"):
        Buffer(device, 1 << 46, ["TRANSFER_SRC"])
    with pytest.raises(Unavailable, match="cannot make image 'wide'"):
        Image(device, RGBA, (1 << 20, 1, 1), ["SAMPLED"], name="wide")
    with pytest.raises(Unavailable, match="STORAGE"):
        Image(device, "BC1_RGB_UNORM_BLOCK", (4, 4, 1), ["STORAGE"])
    with pytest.raises(Unavailable, match="cannot provide the queues"):
        Device(TOPOLOGIES["discrete"], "lavapipe")
    with pytest.raises(Unavailable, match="No GPU"):
        Device(choice="no such card")
    assert [device.supports_stage(stage) for stage in ("COPY", "MESH_SHADER", "VIDEO_DECODE")] == [True, True, False]


def raising(*_):
    raise VulkanError("the command", lib.VK_ERROR_OUT_OF_DEVICE_MEMORY)


@pytest.mark.parametrize(
    ("owner", "name", "value"), [("device", "max_allocation_size", 10), ("vk", "vkAllocateMemory", raising)]
)
def test_running_out_of_memory_leaves_nothing_behind(device, monkeypatch, owner, name, value):
    monkeypatch.setattr(device if owner == "device" else device.vk, name, value)
    with pytest.raises(Unavailable, match="no room"):
        Memory(device, [Buffer(device, 1000, ["TRANSFER_SRC"])])


def test_memory_is_packed_into_blocks_and_host_memory_is_mapped(device):
    buffers = [Buffer(device, size, ["TRANSFER_SRC", "SHADER_DEVICE_ADDRESS"]) for size in (1000, 1000, 5000, 1)]
    memory = Memory(device, buffers, "host", block_size=4096)
    for number, buffer in enumerate(buffers):
        buffer.mapped[:] = bytes([number]) * buffer.size
    assert [set(buffer.mapped) for buffer in buffers] == [{0}, {1}, {2}, {3}]
    assert device.live_objects()["DeviceMemory"] == 3
    assert buffers[1].device_address >= buffers[0].device_address + 1000
    memory.free()


def test_spans_that_overlap_share_bytes_as_planned(device):
    whole, tail = (Buffer(device, size, ["TRANSFER_SRC"]) for size in (1024, 512))
    memory = Memory(
        device, [whole, tail], "host", spans={whole: Span(3, 1 << 40, 1024), tail: Span(3, (1 << 40) + 512, 512)}
    )
    tail.mapped[:2] = b"hi"
    assert (bytes(whole.mapped[512:514]), memory.size) == (b"hi", 1024)
    memory.free()


@pytest.mark.parametrize("seed", range(10))
def test_what_a_plan_keeps_apart_stays_apart_however_wrong_its_sizes(device, seed):
    rng = random.Random(seed)
    resources = [Buffer(device, rng.randint(1, 3000), ["TRANSFER_SRC"]) for _ in range(8)]
    resources += [Image(device, RGBA, (rng.randint(1, 40), 9, 1), ["SAMPLED"]) for _ in range(8)]
    spans = {resource: Span(0, rng.randint(0, 2000), rng.randint(1, 600)) for resource in resources}
    memory = Memory(device, resources, spans=spans)
    page = device.limits.bufferImageGranularity
    for low, high in itertools.permutations(resources, 2):
        if spans[low].offset + spans[low].size <= spans[high].offset:
            (_, start, size), (_, next_start, _) = memory.offsets[low], memory.offsets[high]
            unit = 1 if type(low) is type(high) else page
            assert (start + size - 1) // unit < next_start // unit
    memory.free()


def test_glsl_becomes_a_pipeline_and_its_errors_name_the_shader(device, tmp_path):
    (tmp_path / "size.glsl").write_text("layout(local_size_x = SIZE) in;")
    source = '#version 460\n#extension GL_GOOGLE_include_directive : require\n#include "size.glsl"\nvoid main() {}'
    layout = pipeline_layout(device)
    device.destroy(
        compute_pipeline(device, layout, compile_glsl(source, "comp", defines={"SIZE": 4}, include=[tmp_path]))
    )
    with pytest.raises(InvalidInput, match=r"blur:2.*undeclared"):
        compile_glsl("#version 460\nvoid main() { x = 1; }", "comp", name="blur")
    with pytest.raises(InvalidInput, match="not SPIR-V"):
        compute_pipeline(device, layout, source.encode())
    device.destroy(layout)


def test_missing_tools_say_what_to_install(monkeypatch):
    Lavapipe()
    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="validation layer is not installed"):
        patch.setattr(instance_module, "VALIDATION_LAYER", "VK_LAYER_absent")
        Instance()
    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="could be started"):
        patch.setattr(instance_module, "_optional_extensions", lambda *_: frozenset({"VK_KHR_absent"}))
        Instance(Lavapipe(), validate=False)
    for module in (shaders, instance_module):
        monkeypatch.setattr(module, "toolchain", lambda: Toolchain("absent", "absent", "absent", None))
    for attempt in (Lavapipe, Instance, lambda: compile_glsl("", "comp")):
        with pytest.raises(Unavailable, match=r"absent.*conda-forge"):
            attempt()


ALL, ASYNC, COPY = ({"graphics", "compute", "transfer"}, {"compute", "transfer"}, {"transfer"})
NVIDIA = [(ALL, 16), (COPY, 2), (ASYNC, 8), (set(), 1)]


@pytest.mark.parametrize(
    ("families", "wanted", "expected"),
    [
        (NVIDIA, TOPOLOGIES["discrete"], {0: 0, 1: 2, 2: 1}),
        (NVIDIA, TOPOLOGIES["same-family"], {0: 0}),
        ([(ALL, 1), (ALL, 1), (ALL, 1)], TOPOLOGIES["discrete"], {0: 0, 1: 1, 2: 2}),
        (
            NVIDIA,
            Topology((Queue("a", 5, ("transfer",)), Queue("b", 7, ("transfer",)), Queue("c", 9, ("compute",)))),
            {9: 2, 5: 1, 7: 0},
        ),
    ],
)
def test_a_topologys_families_map_to_a_gpus(device, monkeypatch, families, wanted, expected):
    monkeypatch.setattr(
        device.adapter, "families", [Family(n, frozenset(c), k, 64, True) for n, (c, k) in enumerate(families)]
    )
    assert {number: family.index for number, family in device.adapter.match(wanted).items()} == expected


def test_a_video_engine_is_not_taken_for_a_copy_queue():
    copy, video = (new("VkQueueFamilyProperties", queueFlags=bits) for bits in (0x4 | 0x8, 0x4 | 0x8 | 0x20))
    assert (_family(0, copy).caps, _family(1, video).caps) == ({"transfer"}, set())


def test_a_devices_own_topology_has_one_queue_of_each_kind(device):
    assert device.adapter.topology() == TOPOLOGIES["discrete"]


@pytest.mark.parametrize("choice", [None, "gpu", "0", "LLVMpipe"])
def test_a_gpu_is_chosen_by_number_or_name(monkeypatch, choice):
    def as_gpus(instance):
        found = adapters(instance)
        found[0].is_gpu = True
        return found

    monkeypatch.setattr(device_module, "Instance", lambda _, **options: Instance(Lavapipe(), **options))
    monkeypatch.setattr(device_module, "adapters", as_gpus)
    with Device(choice=choice) as device:
        assert device.adapter.is_gpu
    with pytest.raises(Unavailable, match="this machine has llvmpipe"):
        Device(choice="1")


def test_a_machine_with_no_driver_has_no_gpu_and_a_sound_toolchain(monkeypatch, tmp_path):
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path))
    with pytest.raises(Unavailable, match=r"No GPU.*'abacus'; this machine has none") as raised:
        Device(choice="abacus")
    assert "conda-forge" not in str(raised.value)
    with Device() as device:
        assert "llvmpipe" in device.adapter.name


def test_a_portability_driver_is_listed(monkeypatch, tmp_path):
    driver = {"library_path": instance_module.toolchain().lavapipe, "api_version": "1.3.0"}
    manifest = {"file_format_version": "1.0.1", "ICD": driver | {"is_portability_driver": True}}
    (tmp_path / "driver.json").write_text(json.dumps(manifest))
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "driver.json"))
    with contextlib.closing(Instance()) as instance:
        assert ["llvmpipe" in adapter.name for adapter in adapters(instance)] == [True]
        assert not instance.take_messages()


def test_without_a_working_gpu_the_default_is_lavapipe(monkeypatch):
    monkeypatch.setattr(
        device_module, "adapters", lambda instance: adapters(instance) if instance._driver else raising()
    )
    with Device() as device:
        assert "llvmpipe" in device.adapter.name


def test_waiting_for_idle_takes_the_lock_of_a_shared_queue_once():
    with Device(choice="lavapipe") as device:
        (queue,) = device.queues.values()
        device.queues["again"] = queue
        waiter = threading.Thread(target=device.wait_idle, daemon=True)
        waiter.start()
        waiter.join(10)
        assert not waiter.is_alive()
