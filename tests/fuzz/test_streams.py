"""Generated streams are valid Vulkan in the registry's names, and their mutants differ in one place."""

import json
from itertools import islice

import pytest
from vulkan_object import get_vulkan_object

from benchmarks.agreement import streams
from benchmarks.layer_replay import can_replay, layer_messages
from syncproof_fuzz.campaign import Campaign
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.implementation import Reference
from syncproof_fuzz.streams import Commands, Stream
from syncproof_fuzz.streams.generate import right_program
from syncproof_fuzz.streams.mutations import changes, damaged, name_of
from syncproof_fuzz.targets import judge, read_trial
from syncproof_fuzz.trial import save_failure
from syncproof_model.recordings import check_calls
from syncproof_model.recordings.commands import COMMANDS

PROGRAMS = [right_program(Seeded(seed)).lines for seed in range(150)]
DESCRIPTOR_ARRAYS = {"pImageInfo", "pBufferInfo", "pTexelBufferView"}


def structures(value):
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from structures(item) if isinstance(item, dict | list) else ()


def test_calls_and_structures_have_the_registrys_members():
    registry = get_vulkan_object()
    by_type = {structure.sType: structure for structure in registry.structs.values()}
    for lines in PROGRAMS[:40]:
        for function in (line["function"] for line in lines[1:]):
            assert list(function["args"]) == [param.name for param in registry.commands[function["name"]].params]
            for structure in structures(function["args"]):
                if "sType" in structure and "_FEATURES" not in structure["sType"]:
                    members = {member.name for member in by_type[structure["sType"]].members}
                    assert set(structure) | DESCRIPTOR_ARRAYS == members | DESCRIPTOR_ARRAYS


def test_the_programs_use_all_that_the_generator_promises():
    made = {name_of(line) for lines in PROGRAMS for line in lines}
    recorded = (
        "CopyImage CopyBufferToImage2 BlitImage Dispatch DrawIndexedIndirect BeginRendering NextSubpass NextSubpass2"
    )
    recorded += " WaitEvents WaitEvents2 ResetEvent2 ExecuteCommands PipelineBarrier PipelineBarrier2"
    others = (
        "QueueSubmit QueueSubmit2 QueuePresent WaitForFences SignalSemaphore GetSemaphoreCounterValue QueueWaitIdle"
    )
    assert made >= {*(f"vkCmd{name}" for name in recorded.split()), *(f"vk{name}" for name in others.split())}


def test_a_seed_repeats_and_a_stream_is_json_lines():
    assert list(map(json.loads, right_program(Seeded(3)).encoded().splitlines())) == PROGRAMS[3]


def test_the_layer_finds_the_programs_valid_but_for_hazards_across_host_waits():
    """It does not follow everything that the host learns, so those hazards say nothing about a program."""
    for lines in filter(can_replay, PROGRAMS[:60]):
        host_waits = any(change.kind == "drop a host wait" for change in changes(lines))
        said = [m.id for m in layer_messages(lines) if not (host_waits and m.id.startswith("SYNC-HAZARD"))]
        assert said == []


def test_the_layer_does_see_a_streams_hazard():
    stream = Stream()
    buffer, commands = stream.buffer(), Commands(stream)
    commands.fill(buffer)
    commands.fill(buffer)
    commands.submit()
    assert [message.id for message in layer_messages(stream.lines)] == ["SYNC-HAZARD-WRITE-AFTER-WRITE"]


@pytest.mark.parametrize("lines", PROGRAMS[:10], ids=range(10))
def test_a_mutation_changes_one_call_and_leaves_the_original_alone(lines):
    before = json.dumps(lines)
    for mutation in changes(lines):
        mutant = mutation.applied_to(lines)
        assert [line for line in lines if line not in mutant] == [lines[mutation.line]]
    damaged(Seeded(0), lines)
    assert json.dumps(lines) == before


def campaign():
    return Campaign(Reference(), ["streams"], seed=0)


def test_the_target_passes_on_every_variant():
    search = campaign()
    assert not any(islice(search.trials(), 150))
    assert {combination[1] for combination in search.corpora["streams"].hits} == {"mutated", "damaged"}


def test_a_planted_false_alarm_is_found_shrunk_and_replayed(monkeypatch, tmp_path):
    monkeypatch.setitem(COMMANDS, "vkCmdWaitEvents2", lambda buffer, arguments: None)
    failure = campaign().search(600)
    assert "right by construction" in failure.why and len(failure.calls) < 60
    assert "vkCmdWaitEvents2" in map(name_of, failure.calls)
    trial = read_trial(save_failure(failure, tmp_path, ""))
    assert judge(trial, Reference()).why == failure.why
    monkeypatch.undo()
    assert judge(trial, Reference()) is None


def test_a_read_after_a_pass_does_not_lean_on_a_dependency_into_it():
    kind, lines = next(streams(520))
    assert kind == "right" and check_calls(lines).ok
