"""Adapters that execute graphs under the recorder. The verdicts on wgpu are model-labelled."""

import shlex
import sys
from pathlib import Path

import msgspec
import pytest

from syncproof_conformance.adapter import Adapter, history
from syncproof_conformance.adapter.history import History
from syncproof_fuzz.implementation import Garbled
from syncproof_fuzz.targets import judge
from syncproof_fuzz.trial import Trial, save_failure
from syncproof_model.calls import Call
from syncproof_model.calls.blocks import HEADER, Block
from syncproof_model.documents import Graph, InvalidInput, Resource, Task, Use
from syncproof_tools.recorder.adapters import recorder_for
from syncproof_tools.recorder.spool import Spool
from tests.conform.engines import command_for

WGPU = shlex.join([sys.executable, str(Path(__file__).parents[2] / "examples/wgpu_adapter.py")])
BUFFER, DEPTH = Resource("it", "buffer", 256), Resource("it", "image", format="D32_SFLOAT", extent=(16, 16, 1))


def trial_of(resource, *scopes):
    uses = (Use("it", stage, (access,)) for stage, access in map(str.split, scopes))
    return Trial(
        target="declarations", graph=Graph((resource,), tuple(Task(f"t{n}", (use,)) for n, use in enumerate(uses)))
    )


UPLOAD = trial_of(BUFFER, "COPY TRANSFER_WRITE", "COMPUTE_SHADER UNIFORM_READ")
READ_ONLY_DEPTH = trial_of(DEPTH, "LATE_FRAGMENT_TESTS DEPTH_STENCIL_ATTACHMENT_READ", "COPY TRANSFER_WRITE")


def started(command):
    return Adapter(command, 120, recorder_for(None))


def test_one_process_is_blamed_for_each_graph_alone_and_is_renewed(monkeypatch):
    """wgpu stores a read-only depth attachment, and a store is a write (`renderpass-store-operations`)."""
    with started(WGPU) as adapter:
        assert judge(UPLOAD, adapter) is None
        failure = judge(READ_ONLY_DEPTH, adapter)
        assert {"use.access", "hazard.write-after-write"} <= {found.rule for found in failure.violations}
        assert failure.execution.since and judge(UPLOAD, adapter) is None
        monkeypatch.setattr(history, "_MOST_CALLS", 0)
        assert judge(READ_ONLY_DEPTH, adapter).execution.since == 0


def test_a_use_that_the_engine_never_heard_of_fails_and_every_command_opens_the_failure(syncproof, tmp_path):
    with started(command_for("careless_wgpu", "hides-its-copies")) as adapter:
        judge(UPLOAD, adapter)
        path = save_failure(judge(UPLOAD, adapter), tmp_path, "")
    for engine in ("fast", "z3"):
        found = syncproof("check", path, "--json", "--engine", engine).report["violations"]
        assert any(each["rule"].startswith("hazard.") and "do not" in each["assumes"] for each in found)
    for command in (["lint"], ["explain"], ["view", "-o", "page.html"]):
        assert syncproof(command[0], path, *command[1:]).status in (0, 1)


def test_a_resource_with_no_name_does_not_pass_unjudged():
    with started(command_for("careless_wgpu", "names-nothing")) as adapter:
        assert (
            judge(UPLOAD, adapter).why
            == "use.unmatched: nothing is judged of the resource 'it': no object has that name"
        )


def test_the_commands_take_such_an_adapter(syncproof):
    ran = syncproof(
        "conform", "--impl", WGPU, "--timeout=120", "--only=directed/no-uses", "--only=receipts", "--only=device"
    )
    assert ran.status == 0 and "ok: 1 passed, 10 unsupported" in ran.out, ran.out


def test_one_that_only_says_so_does_not_pass():
    with started(command_for("misbehaving", "executes")) as adapter:
        assert "saw no call" in judge(UPLOAD, adapter).why


@pytest.mark.parametrize("options", [(None, True), ("GeForce", False)])
def test_it_needs_a_device_of_its_own_choice(options):
    with pytest.raises(InvalidInput, match="this adapter"):
        Adapter(command_for("misbehaving", "executes"), 60, recorder_for(*options))


class Scripted:
    def __init__(self, *takes):
        self.takes = iter(takes)

    def take(self):
        return {
            key: [Call(0, f"vk{name}", 0, "VK_SUCCESS", {}) for name in names.split()]
            for key, names in next(self.takes).items()
        }


def test_history_keeps_what_a_device_may_rest_on_and_follows_the_process_that_submits():
    first = "CreateInstance CreateDevice SetDebugUtilsObjectNameEXT CmdBeginDebugUtilsLabelEXT QueueSubmit"
    takes = {"a": first}, {"a": "QueueSubmit DestroyDevice", "b": "CreateInstance " * 9}, {"a": "CreateDevice"}
    kept = History(Scripted(*takes, {"a": "QueueSubmit", "b": "QueueSubmit"}))
    earlier = [[call.name[2:] for call in kept.execution().earlier] for _ in takes]
    assert earlier == [[], ["CreateInstance", "CreateDevice", "QueueSubmit"], ["CreateInstance"]]
    with pytest.raises(Garbled, match="2 of its processes"):
        kept.execution()


def test_a_call_that_its_block_does_not_count_yet_is_left_for_later(tmp_path):
    first, second = (msgspec.msgpack.encode(Call(index, "vkDeviceWaitIdle", 1, None, {})) for index in range(2))
    spool = Spool(tmp_path / "spool")
    for count, size in ((1, len(first)), (2, len(first + second))):
        blocks = HEADER.pack(0, 0, Block.PROCESS) + HEADER.pack(size, count, Block.CALLS) + first + second
        (tmp_path / "spool").write_bytes(blocks + bytes(256))
        assert [call.index for call in spool.take()] == [count - 1]
