"""`lint`, `explain` and `view` on small recordings, and on case files. The expectations are model-labelled."""

import json
from pathlib import Path

import pytest

from syncproof_conformance.cases import load_cases
from syncproof_fuzz.streams import Commands, Stream, Sync, Use
from syncproof_model.documents import encode
from tests.explain.streams import frames, linted, saved
from tests.explain.test_view import data_of
from tests.recordings.twins import COPIED, COPY_READ, EVERYTHING, FILLED, read, write

TO_HOST = "HOST:HOST_READ"


def advised(stream, folder, kind):
    return [item.calls for item in linted(stream.lines, folder).advice if item.kind == kind]


def finished(commands):
    commands.submit()
    commands.stream.wait_idle()
    return commands.stream


@pytest.mark.parametrize("old", [False, True])
def test_of_two_equal_barriers_one_goes_and_the_other_narrows(old, tmp_path):
    commands = Commands(stream := Stream())
    write(commands, data := stream.buffer())
    first, second = (commands.barrier(EVERYTHING, EVERYTHING, old=old) for _ in range(2))
    read(commands, data)
    gone, narrowed = linted(finished(commands).lines, tmp_path).advice
    assert (gone.kind, gone.calls, narrowed.calls) == ("needless-barrier", (first,), (second,))
    assert narrowed.edits[0].by == ("VK_PIPELINE_STAGE_TRANSFER_BIT" if old else "VK_PIPELINE_STAGE_2_COPY_BIT")


@pytest.mark.parametrize("unseen", ["nothing", "a pointer", "a command", "the end", "the start"])
def test_a_barrier_that_may_protect_the_unseen_stays(unseen, tmp_path):
    commands = Commands(stream := Stream())
    if unseen == "the start":
        stream.lines[1:1] = [{"state": {"marker_type": f"{m}Marker", "frame_number": 9}} for m in ("Begin", "End")]
    commands.fill(data := stream.buffer())
    commands.barrier(EVERYTHING, EVERYTHING)
    if unseen == "a pointer":
        commands.dispatch(Use("POINTER", "read", data))
    if unseen == "a command":
        commands.record("FromTheFuture")
    commands.submit()
    if unseen != "the end":
        stream.wait_idle()
    found = linted(stream.lines, tmp_path)
    assert (len(found.advice), found.not_judged.total()) == ((1, 0) if unseen == "nothing" else (0, 1))


def test_a_barrier_that_serves_only_part_of_a_loose_access_stays(tmp_path):
    """Any element may be read or written. The barrier is all that the one which is really written needs."""
    commands = Commands(stream := Stream())
    commands.fill(data := stream.buffer())
    commands.barrier(FILLED, "COMPUTE_SHADER:SHADER_STORAGE_WRITE", data)
    commands.dispatch(Use("STORAGE_BUFFER", "atomic", [data, stream.buffer()], element=None))
    found = linted(finished(commands).lines, tmp_path)
    assert (found.advice, found.not_judged) == ([], {"unchecked": 1})


def test_a_task_goes_by_its_innermost_label_where_that_is_clear(syncproof):
    commands = Commands(stream := Stream())
    for outer, inner in (("left", "clear"), ("right", "clear"), ("right", "mark")):
        with commands.label(outer), commands.label(inner):
            commands.fill(stream.buffer())
    path = saved(finished(commands).lines, Path("calls.jsonl"))
    assert "'right > mark' need not follow" in syncproof("explain", path, "--task", "mark").out
    assert syncproof("explain", path, "--task", "clear").status == 2


@pytest.mark.parametrize("is_mapped", [False, True])
def test_a_wait_through_which_the_host_learns_of_mapped_memory_stays(is_mapped, tmp_path):
    stream = Stream()
    staging, timeline, upload = stream.buffer(), stream.semaphore(0), Commands(stream, 1)
    if is_mapped:
        stream.map(staging.memory)
    read(upload, staging)
    upload.submit(signals=[Sync(timeline, 1)])
    Commands(stream).submit([Sync(timeline, 1)])
    stream.wait_idle(0)
    stream.wait_idle(1)
    assert bool(advised(stream, tmp_path, "needless-wait")) != is_mapped


@pytest.mark.parametrize("shown", ["never", "directly", "by a chain", "other bytes"])
def test_a_download_needs_a_barrier_to_the_host(shown, tmp_path):
    commands = Commands(stream := Stream())
    stream.map((data := stream.buffer()).memory)
    fill = commands.fill(data[:128])
    if shown == "by a chain":
        commands.barrier(FILLED, "COPY")
        commands.barrier("COPY", TO_HOST)
    elif shown != "never":
        commands.barrier(FILLED, TO_HOST, data if shown == "directly" else data[128:])
    finished(commands)
    assert advised(stream, tmp_path, "missing-host-barrier") == [(fill,)] * (shown in ("never", "other bytes"))
    assert advised(stream, tmp_path, "needless-barrier") == []


def test_a_barrier_that_one_frame_needs_stays_in_all(tmp_path):
    stream = Stream()
    (swapchain, _), data = stream.swapchain(), stream.buffer(512)
    for is_needed in (False, True, False):
        commands = Commands(stream)
        write(commands, data[:256])
        commands.barrier(COPIED, COPY_READ)
        read(commands, data[:256] if is_needed else data[256:])
        stream.acquire(swapchain, 0, fence=(fence := stream.fence()))
        stream.wait_for_fences(fence)
        commands.barrier("", "", _[0], ("UNDEFINED", "PRESENT_SRC_KHR"))
        finished(commands).present(swapchain, 0)
    assert advised(stream, tmp_path, "needless-barrier") == []


def test_what_recurs_is_one_item(syncproof):
    saved(frames().lines, Path("calls.jsonl"))
    report = json.loads(syncproof("lint", "calls.jsonl", "--json")[1])
    assert [item["count"] for item in report["advice"] if item["kind"] == "needless-barrier"] == [4]
    assert "4 times, in calls" in syncproof("lint", "calls.jsonl")[1]
    assert "frames 2 to 3 of 4" in syncproof("lint", "calls.jsonl", "--frames", "2-3")[1]


def test_a_wrong_recording_is_linted_only_with_waivers(syncproof):
    saved(frames(is_wrong_in=3).lines, Path("calls.jsonl"))
    Path("waivers").write_text("hazard.read-after-write\n")
    assert syncproof("lint", "calls.jsonl")[0] == 1
    assert syncproof("lint", "calls.jsonl", "--waivers", "waivers")[0] == 0


@pytest.mark.parametrize("more", [("--frames", "0"), ("--frames", "9"), ("--frames", "3-2"), ("-o", "plan.json")])
def test_options_that_do_not_fit_are_refused(more, syncproof):
    assert syncproof("lint", saved(frames().lines, Path("calls.jsonl")), *more)[0] == 2


def test_explain_takes_tasks_from_labels_and_says_what_breaks(syncproof):
    lines = frames().lines
    path = saved(lines, Path("calls.jsonl"))
    needed, _, _, needless, *_ = (e["index"] for e in lines[1:] if e["function"]["name"] == "vkCmdPipelineBarrier2")
    submit = next(each["index"] for each in lines[1:] if each["function"]["name"] == "vkQueueSubmit2")
    assert "'simulate': read-after-write on 'data'" in syncproof("explain", path, "--task", "show")[1]
    assert "hazard.read-after-write" in syncproof("explain", path, "--barrier", needed)[1]
    assert "Nothing breaks without it" in syncproof("explain", path, "--barrier", needless)[1]
    assert "presentation engine" in syncproof("explain", path, "--wait", submit)[1]
    assert syncproof("explain", path, "--barrier", submit)[0] == 2


def test_the_page_places_a_violation_or_names_its_frame(syncproof):
    path = saved(frames(is_wrong_in=3).lines, Path("calls.jsonl"))
    assert (
        syncproof("view", path, "-o", "all.html")[0] == syncproof("view", path, "-o", "1.html", "--frames", 1)[0] == 1
    )
    whole, first = (data_of(Path(name).read_text(encoding="utf-8")) for name in ("all.html", "1.html"))
    assert [whole["tasks"][task]["id"] for task in whole["violations"][0]["tasks"]] == ["simulate #3", "show #3"]
    assert [section["title"] for section in first["sections"]] == ["frame 1"]
    assert first["violations"][0]["facts"][0] == ["first in", "frame 3, which --frames 3 draws"]


@pytest.mark.parametrize("command", [("lint",), ("explain",), ("view", "-o", "page.html")], ids=lambda each: each[0])
def test_a_case_stands_for_its_graph_and_plan(command, syncproof):
    case = next(case for case in load_cases() if case.expect == "ok")
    for name, document in (("case.json", case), ("graph.json", case.graph), ("plan.json", case.plan)):
        Path(name).write_bytes(encode(document))
    assert syncproof(*command, "case.json")[:2] == (0, syncproof(*command, "graph.json", "plan.json")[1])
