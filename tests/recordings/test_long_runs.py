"""What only a long recording meets: forgetting, slices for z3, and calls that are damaged."""

import copy
import json
import random
import tracemalloc

import pytest

from benchmarks.agreement import streams
from syncproof_fuzz.streams import Commands, Stream, Sync
from syncproof_fuzz.streams.mutations import name_of
from syncproof_model.documents import InvalidInput
from syncproof_model.recordings import check_calls
from syncproof_tools.cli import main
from tests.declared.scenes import Scene, buffer, task, use
from tests.recordings.test_semaphores import host_copy
from tests.recordings.twins import COPIED, COPY_READ, ENGINES, FILLED, RAW, image, read, write
from tests.wording.findings import scenes


def frames(count, *, racing=None):
    """Each frame makes a buffer, writes and reads it, waits, and destroys it."""
    s = Stream()
    source, memory, c, fence = s.buffer(), s.memory(4096), Commands(s), s.fence()
    for number in range(count):
        scratch = s.buffer(memory=memory)
        c.copy(source, scratch)
        if number != racing:
            c.barrier(COPIED, COPY_READ, scratch)
        c.barrier(COPY_READ, COPIED)
        c.copy(scratch, source)
        c.submit(fence=fence)
        s.wait_for_fences(fence)
        s.on_device("ResetFences", pFences=[fence])
        s.destroy(scratch)
        c.begin()
    return s


def test_forgetting_at_every_chance_changes_no_verdict(monkeypatch):
    samples = [lines for seed in range(25) for _, lines in streams(seed)]
    expected = [check_calls(lines).ok for lines in samples]
    monkeypatch.setattr("syncproof_model.fast.walk._SHORTEST_SWEEP", 0)
    assert [check_calls(lines).ok for lines in samples] == expected
    assert True in expected and False in expected


def test_nor_does_it_change_a_finding_of_any_scene_where_the_host_waits_in_between(monkeypatch):
    def rules(lines):
        return {found.rule for found in check_calls(lines).violations}

    def waiting(lines, at):
        idle = {"index": 9000, "function": {"name": "vkDeviceWaitIdle", "args": {"device": Stream().device}}}
        return [*lines[: at + 1], idle, *lines[at + 1 :]]

    streams = [calls(True) for calls in scenes().values()]
    samples = [waiting(lines, n) for lines in streams for n, line in enumerate(lines) if "Submit" in name_of(line)]
    expected = list(map(rules, samples))
    monkeypatch.setattr("syncproof_model.fast.walk._SHORTEST_SWEEP", 0)
    assert list(map(rules, samples)) == expected


@pytest.mark.parametrize("is_waited_for", [False, True])
def test_what_an_evicted_image_leaves_behind_is_forgotten_only_when_it_is_over(monkeypatch, is_waited_for):
    monkeypatch.setattr("syncproof_model.fast.walk._SHORTEST_SWEEP", 0)
    s = Stream()
    memory, c = s.memory(1 << 16), Commands(s)
    evicted, (front, back) = image(s, memory=memory), (s.buffer(memory=memory, offset=n) for n in (0, 512))
    c.clear(evicted)
    c.barrier(FILLED, FILLED)
    c.fill(front)
    c.submit()
    s.destroy(evicted)
    for _ in range(10):
        Commands(s, int(not is_waited_for)).submit()
        s.wait_idle(int(not is_waited_for))
    (other := Commands(s, 1)).fill(back)
    other.submit()
    assert [found.rule for found in check_calls(s.lines).violations] == ["alias.hand-over"] * (not is_waited_for)


@pytest.mark.parametrize("shown", ["never", "at once", "later", "before another queue is waited for"])
def test_a_write_is_not_forgotten_until_the_host_is_shown_it(monkeypatch, shown):
    monkeypatch.setattr("syncproof_model.fast.walk._SHORTEST_SWEEP", 0)
    s = Stream()
    c, target = Commands(s), image(s, usage="HOST_TRANSFER")

    def wait_often(queue):
        for _ in range(10):
            Commands(s, queue).submit()
            s.wait_idle(queue)

    c.clear(target)
    if shown == "later":
        c.submit()
        wait_often(0)
        c = Commands(s)
    if shown != "never":
        c.barrier(FILLED, "HOST:HOST_READ")
    c.submit()
    wait_often(1 if "another" in shown else 0)
    s.wait_idle(0)
    host_copy(s, "ImageToMemory", target)
    assert [found.rule for found in check_calls(s.lines).violations] == [RAW] * (shown == "never")


@pytest.mark.parametrize("shown", [False, True])
def test_nor_is_one_that_a_host_task_reads(monkeypatch, shown):
    monkeypatch.setattr("syncproof_model.fast.walk._SHORTEST_SWEEP", 0)
    scene = Scene([buffer("a")], task("fill", use("a", FILLED)), task("look", use("a", "HOST:HOST_READ")))
    scene.run("fill", "fill", scene.named("a"))
    if shown:
        scene.commands.barrier(FILLED, "HOST:HOST_READ")
    for _ in range(10):
        scene.submit()
        scene.stream.wait_idle()
    assert [found.rule for found in scene.verdict().violations] == [RAW] * (not shown)


def test_memory_does_not_grow_with_the_frames():
    def peak(count):
        lines = frames(count).lines
        tracemalloc.start()
        assert check_calls(lines).proved
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(10)
    assert peak(8000) < 800_000  # it is a third of that, so a leak of one object a frame would show


def test_z3_gives_a_witness_from_the_slice_around_a_finding(monkeypatch):
    monkeypatch.setattr("syncproof_model.recordings.witnesses.MOST_OPERATIONS", 100)
    (found,) = check_calls(frames(60, racing=50).lines, "z3").violations
    assert found.rule == RAW and f"call {found.calls[0]}" in " ".join(found.witness.events)
    right = check_calls(frames(60).lines, "z3")
    assert (right.ok, right.proved) == (True, False)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("early", [False, True])
def test_a_release_is_submitted_before_its_acquire(engine, early):
    s = Stream()
    data, timeline, first, second = s.buffer(), s.semaphore(0), Commands(s), Commands(s, 2)
    write(first, data)
    first.barrier(COPIED, "", data, families=(0, 1))
    second.barrier("", COPY_READ, data, families=(0, 1))
    read(second, data)
    submissions = [lambda: first.submit(signals=[Sync(timeline, 1)]), lambda: second.submit(waits=[Sync(timeline, 1)])]
    for submit in submissions[:: -1 if early else 1]:
        submit()
    assert [found.rule for found in check_calls(s.lines, engine).violations] == ["ownership.early"] * early


def places(value):
    for key, item in enumerate(value) if isinstance(value, list) else value.items():
        yield value, key
        if isinstance(item, list | dict) and key != "pCode":
            yield from places(item)


@pytest.mark.parametrize("seed", range(10))
def test_nonsense_is_a_finding_or_invalid_input(seed):
    rng, (_, lines), refused = random.Random(seed), next(streams(seed)), 0
    for _ in range(40):
        damaged = list(lines)
        for position in rng.sample([n for n, line in enumerate(lines) if "function" in line], 2):
            damaged[position] = copy.deepcopy(lines[position])
            holder, key = rng.choice(list(places(damaged[position]["function"]["args"])))
            holder[key] = rng.choice([None, -1, 0, 1, 7, 2**32 - 1, 2**64 - 1, 2**70, "", "0x", 1.5, [], {}, [None]])
        try:
            check_calls(damaged)
        except InvalidInput:
            refused += 1
    assert 0 < refused < 40


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["check", *map(str, arguments)])
    return stopped.value.code, capsys.readouterr().out


def test_the_command_says_proved_or_wrong_and_takes_a_waiver(capsys, tmp_path):
    right, wrong, waivers = tmp_path / "right.jsonl", tmp_path / "wrong.jsonl", tmp_path / "waivers"
    for path, racing in (right, None), (wrong, 1):
        stream = frames(3, racing=racing)
        stream.on_device("DestroyDevice", None)
        stream.call("DestroyInstance", instance=1)
        path.write_bytes(stream.encoded())
    status, output = run(capsys, right)
    assert status == 0 and output.startswith("proved")
    status, output = run(capsys, wrong, "--json")
    (found,) = json.loads(output)["violations"]
    assert (status, found["rule"]) == (1, RAW)
    waivers.write_text(found["name"])
    status, output = run(capsys, wrong, "--json", "--waivers", waivers)
    assert (status, json.loads(output)["proved"]) == (0, False)
