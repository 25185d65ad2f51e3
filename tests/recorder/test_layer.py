"""The recorder writes down what a program did, in any circumstances, and changes nothing."""

import copy
import struct
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from vulkan_object import get_vulkan_object

from syncproof_model.calls import open_recording
from syncproof_model.calls.pieces import zstd
from syncproof_tools.recorder.build import build, this_platform
from syncproof_tools.recorder.generator.policy import is_recorded
from syncproof_tools.recorder.launch import KILLED, record
from syncproof_tools.recorder.packing import without_source

PROGRAMS = Path(__file__).with_name("programs.py")
FILLED = repr(b"\1\0\0\0" * 2 + b"a secret")


class Recorded:
    def __init__(self, name, path, status=0, **options):
        run = record([sys.executable, str(PROGRAMS), name], path, **options)
        assert run.status == status
        with open_recording(path) as recording:
            self.processes = [list(calls) for calls in recording.processes()]
        self.gaps, self.content = recording.gaps, zstd.decompress(path.read_bytes())
        self.calls = [call for calls in self.processes for call in calls]
        assert [call.index for call in self.calls] == list(range(run.calls))

    def named(self, name):
        return [call for call in self.calls if call.name == name]

    def only(self, name):
        (call,) = self.named(name)
        return call.args


@pytest.fixture
def recorded(tmp_path):
    return lambda name, **options: Recorded(name, tmp_path / "calls", **options)


def test_push_constants_are_written_down(recorded):
    args = recorded("pushes").only("vkCmdPushConstants")
    assert [args[name] for name in ("stageFlags", "offset", "size", "pValues")] == [0x20, 4, 8, b"12345678"]


def test_calls_have_the_shape_of_gfxreconstructs(recorded, capfd):
    run = recorded("fills")
    assert capfd.readouterr() == (FILLED + "\n", "")
    buffer, (commands,) = run.only("vkCreateBuffer")["pBuffer"], run.only("vkAllocateCommandBuffers")["pCommandBuffers"]
    assert run.only("vkCmdPipelineBarrier") == {
        "commandBuffer": commands,
        "srcStageMask": 0x1000,
        "dstStageMask": 0x1000,
        "dependencyFlags": 0,
        "memoryBarrierCount": 0,
        "pMemoryBarriers": None,
        "bufferMemoryBarrierCount": 1,
        "pBufferMemoryBarriers": [
            {
                "sType": "VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER",
                "pNext": None,
                "srcAccessMask": 0x1000,
                "dstAccessMask": 0x1000,
                "srcQueueFamilyIndex": 0,
                "dstQueueFamilyIndex": 0,
                "buffer": buffer,
                "offset": 0,
                "size": 2**64 - 1,
            }
        ],
        "imageMemoryBarrierCount": 0,
        "pImageMemoryBarriers": None,
    }
    features = run.only("vkCreateDevice")["pCreateInfo"]["pNext"]
    assert features["sType"] == "VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES"
    assert [name for name, value in features.items() if value is True] == ["timelineSemaphore"]
    name = run.only("vkSetDebugUtilsObjectNameEXT")["pNameInfo"]
    assert (name["objectHandle"], name["pObjectName"]) == (buffer, "größe ???? ??")
    assert [(call.name, call.result) for call in run.calls[-5:-1]] == [
        ("vkCmdUpdateBuffer", None),
        ("vkEndCommandBuffer", "VK_SUCCESS"),
        ("vkQueueSubmit", "VK_SUCCESS"),
        ("vkQueueWaitIdle", "VK_SUCCESS"),
    ]
    assert not run.gaps
    assert b"secret" not in run.content
    assert sys.prefix.encode() not in run.content


def test_pointers_that_may_dangle_templates_and_shaders(recorded):
    run = recorded("dangling")
    buffer = run.only("vkCreateBuffer")["pBuffer"]

    def ranges(*offsets):
        return [{"buffer": buffer, "offset": offset, "range": 16} for offset in offsets]

    (write,) = run.only("vkUpdateDescriptorSets")["pDescriptorWrites"]
    assert (write["pBufferInfo"], write["pImageInfo"], write["pTexelBufferView"]) == (ranges(0, 64), None, None)
    assert run.only("vkUpdateDescriptorSetWithTemplate")["pData"]["bufferInfos"] == ranges(64, 192)
    assert run.only("vkBeginCommandBuffer")["pBeginInfo"]["pInheritanceInfo"] is None
    (pipeline,) = run.only("vkCreateGraphicsPipelines")["pCreateInfos"]
    assert pipeline["pDepthStencilState"] is pipeline["pColorBlendState"] is None
    assert pipeline["pRasterizationState"]["rasterizerDiscardEnable"] is True
    module = run.only("vkCreateShaderModule")["pCreateInfo"]
    assert len(module["pCode"]) == module["codeSize"]
    assert pipeline["pStages"][0]["pNext"]["pCode"] == module["pCode"]
    assert run.content.count(module["pCode"]) == 1


def test_threads_lose_nothing(recorded):
    numbers = defaultdict(list)
    for call in recorded("threads").named("vkCmdFillBuffer"):
        numbers[call.thread, call.args["commandBuffer"]].append(call.args["data"])
    assert list(numbers.values()) == [list(range(5000))] * 4
    assert len({thread for thread, _ in numbers}) == 4


def test_a_signal_comes_before_its_wait_and_polls_that_tell_nothing_are_left_out(recorded):
    run, reached = recorded("signals"), 0
    for call in run.calls:
        if call.name == "vkSignalSemaphore":
            reached = call.args["pSignalInfo"]["value"]
        elif call.name == "vkWaitSemaphores":
            assert call.args["pWaitInfo"]["pValues"] == [reached]
    assert run.only("vkGetSemaphoreCounterValue")["pValue"] == reached == 400
    assert len(run.named("vkWaitSemaphores")) == 400
    assert not run.named("vkGetFenceStatus")


def test_handles_that_the_driver_repeats_are_told_apart(recorded):
    run = recorded("handles")
    first, of_second_device, equal, later = (call.args["pSampler"] for call in run.named("vkCreateSampler"))
    assert first == equal
    assert len({first, of_second_device, later}) == 3
    assert [call.args["sampler"] for call in run.named("vkDestroySampler")] == [0, first, of_second_device]
    assert len(run.processes) == 1
    assert len({call.args["pDevice"] for call in run.named("vkCreateDevice")}) == 3


def test_a_submission_that_fails_says_so(recorded):
    assert [call.result for call in recorded("rejected").named("vkQueueSubmit")] == [
        "VK_ERROR_OUT_OF_DEVICE_MEMORY"
    ] * 2


def test_each_process_has_its_own_stream(recorded):
    run = recorded("children")
    assert [sum(call.name == "vkCmdFillBuffer" for call in calls) for calls in run.processes] == [20_001, 1, 2]
    assert not run.gaps


def test_a_killed_program_keeps_its_last_call(recorded):
    run = recorded("killed", status=-9)
    assert run.calls[-1].args["data"] == 2
    assert run.gaps == {KILLED: 1}


def test_a_full_disk_stops_the_recording_and_not_the_program(recorded):
    run = recorded("full_disk")
    assert 5000 < len(run.calls) < 50_000
    assert ["TMPDIR" in reason for reason in run.gaps] == [True]


def test_a_program_that_finds_its_own_driver_and_chooses_its_layers(recorded, capfd, monkeypatch):
    monkeypatch.setenv("VK_DRIVER_FILES", "/none.json")
    assert recorded("own_loader", lavapipe=True).named("vkEnumeratePhysicalDevices")
    assert capfd.readouterr().out == "llvmpipe 26\n"


def test_every_command_of_a_command_buffer_is_recorded():
    commands = [command for name, command in get_vulkan_object().commands.items() if name.startswith("vkCmd")]
    assert len(commands) > 300
    assert all(map(is_recorded, commands))


def test_commands_newer_than_the_registry_are_passed_on_and_not_dropped(recorded, tmp_path, capfd):
    newer = ("vkCmdPipelineBarrier", "vkCmdSetLineWidth", "vkCmdUpdateBuffer", "vkQueueWaitIdle")
    older = copy.copy(get_vulkan_object())
    older.commands = {name: command for name, command in older.commands.items() if name not in newer}
    run = recorded("validated", library=build(this_platform(), tmp_path, older))
    data, complaint, *_ = (said := capfd.readouterr().out).splitlines()
    assert data == FILLED
    assert "lineWidth" in complaint and "2.5" in complaint
    assert said.count("VUID-") == said.count("VUID-vkCmdSetLineWidth")
    assert "SYNC-HAZARD" not in said
    commands = run.only("vkCmdFillBuffer")["commandBuffer"]
    assert run.only("vkCmdPipelineBarrier") == run.only("vkCmdUpdateBuffer") == {"commandBuffer": commands}
    assert run.gaps == {"vkQueueWaitIdle is newer than the recorder; upgrade syncproof": 1}


def test_source_text_and_file_names_are_blanked_in_shaders():
    def module(path, source):
        name = struct.pack("<HHI", 5, 4, 1) + b"main\0\0\0\0"
        texts = struct.pack("<HHI", 7, 4, 9) + path + struct.pack("<HH3I", 3, 5, 2, 460, 9) + source
        return struct.pack("<5I", 0x07230203, 0x10000, 0, 10, 0) + texts + name

    assert without_source(module(b"/a/b.c\0\0", b"int\0")) == module(b"______\0\0", b"___\0")
    assert without_source(b"not SPIR-V" * 3) == b"not SPIR-V" * 3
