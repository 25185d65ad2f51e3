"""The files for Graphviz and Perfetto."""

import json
import subprocess
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from syncproof.compiler import analyse
from syncproof.runtime.telemetry import FrameTiming, Interval, PacketTiming, TaskTiming, Timings
from syncproof_conformance.exports.perfetto import perfetto_trace
from syncproof_model.documents import Counts, Repeat
from syncproof_model.printable import printable
from syncproof_tools.explain.graphviz import dependency_dot
from syncproof_tools.explain.wording import queues_of
from tests.explain.scenes import CHAIN, HOSTILE, HOSTILE_NAMES, chain_plan, hostile_plan, save


def test_the_graph_is_reduced_unless_every_edge_is_asked_for(syncproof):
    read = replace(CHAIN.tasks[2], after=("fill",))
    save(graph=replace(CHAIN, tasks=(*CHAIN.tasks[:2], read)))
    reduced = syncproof("explain", "graph", "--dot", "-").out
    assert [line.strip() for line in reduced.splitlines() if "->" in line] == [
        't0 -> t1 [label="data", style=solid];',
        't1 -> t2 [label="blurred", style=solid];',
    ]
    assert 't0 -> t2 [label="after", style=dotted]' in syncproof("explain", "graph", "--dot", "-", "--all-edges").out


def test_a_plan_adds_the_queues():
    assert r'label="fill\non gfx1"' in dependency_dot(analyse(CHAIN), queues_of(chain_plan()))


@pytest.mark.system
def test_graphviz_draws_every_name_as_it_is():
    source = dependency_dot(analyse(HOSTILE), queues_of(hostile_plan()))
    drawn = subprocess.run(["dot", "-Tsvg"], input=source.encode(), capture_output=True, check=True, timeout=60)
    texts = {node.text for node in ElementTree.fromstring(drawn.stdout).iter("{http://www.w3.org/2000/svg}text")}
    assert {printable(name) for name in HOSTILE_NAMES[:-1]} <= texts


def timed(packet, queue, start, *tasks):
    spans = [TaskTiming(task, Interval(start + 1000 * n, start + 1000 * (n + 1))) for n, task in enumerate(tasks)]
    gpu = Interval(start, start + 1000 * len(tasks))
    return PacketTiming(packet, queue, Interval(7_000, 9_500), 0, Counts(0, 0, 0, 0, 0), tuple(spans), gpu)


def test_a_trace_has_a_track_for_each_queue_and_an_arrow_for_each_wait():
    origin = 2**60  # too large for a float to keep its nanoseconds
    frames = [
        FrameTiming(
            n,
            (
                timed(0, "gfx1", origin + 10_000 * n, "fill"),
                timed(1, "gfx0", origin + 10_000 * n + 1500, "blur", "read"),
            ),
        )
        for n in range(2)
    ]
    events = json.loads(perfetto_trace(Timings(tuple(frames)), replace(chain_plan(), repeat=Repeat(1))))["traceEvents"]
    track = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    tasks = [(e["name"], track[e["tid"]], e["ts"], e["dur"]) for e in events if e.get("cat") == "task"]
    assert tasks[:4] == [
        ("fill", "gfx1", 0, 1),
        ("blur", "gfx0", 1.5, 1),
        ("read", "gfx0", 2.5, 1),
        ("fill", "gfx1", 10, 1),
    ]
    arrows = [(e["id"], e["ph"], track[e["tid"]], e["ts"]) for e in events if e.get("cat") == "wait"]
    assert arrows == [(0, "s", "gfx1", 0), (0, "f", "gfx0", 1.5), (1, "s", "gfx1", 10), (1, "f", "gfx0", 11.5)]


def test_a_queue_without_timestamps_keeps_its_recording_times():
    frame = FrameTiming(0, (replace(timed(0, "gfx1", 0), gpu=None), timed(1, "gfx0", 5, "blur")))
    events = json.loads(perfetto_trace(Timings((frame,)), chain_plan()))["traceEvents"]
    assert [event["cat"] for event in events if "cat" in event] == ["recording", "recording", "packet", "task"]
