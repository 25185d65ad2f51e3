"""Timestamps, recording spans, and what the compiler learns from them."""

import dataclasses

import pytest

from syncproof.compiler import Options
from syncproof.runtime import Callbacks, Declaration, Scheduler, Timings
from syncproof.runtime.backend.simulated import SimulatedBackend
from syncproof.runtime.telemetry import FrameTiming, Interval, PacketTiming
from syncproof.vulkan.backend import VulkanBackend
from syncproof_model.documents import Counts, Graph, Hints, Task, decode, encode
from tests.runtime.frames import DISCRETE, PLAN, TASKS, Scene


def timed(device, frames=4):
    with Scene(device) as scene, Scheduler(VulkanBackend(device)) as scheduler:
        program = scheduler.admit(scene.declare(), PLAN, timestamps=True)
        for _ in range(frames):
            scene.run(scheduler, program)
        scheduler.wait_idle()
        return program.timings()


def test_every_packet_and_task_of_a_finished_frame_is_timed_in_the_order_that_it_ran(device):
    timings = timed(device)
    assert decode(encode(timings), Timings) == timings
    assert [frame.frame for frame in timings.frames] == [0, 1, 2, 3]
    for frame in timings.frames:
        assert [task.task for packet in frame.packets for task in packet.tasks] == TASKS
        fill, _, relay, last, host = frame.packets
        gather, grab = last.tasks
        chain = [fill.gpu, relay.gpu, gather.gpu, grab.gpu]
        times = [time for interval in chain for time in (interval.start, interval.end)] + [last.gpu.end]
        assert times == sorted(times)
        assert (host.gpu, frame.counts) == (None, Counts(3, 3, 0, 0, 0))
        assert 0 < frame.recording_summed <= frame.recording_wall


def test_a_queue_without_a_clock_is_not_timed(device, monkeypatch):
    monkeypatch.setitem(device.queues, "copy0", dataclasses.replace(device.queues["copy0"], timestamp_bits=0))
    assert [packet.gpu is not None for packet in timed(device, 1).frames[0].packets] == [False, True, True, True, False]


def test_wall_time_summed_spans_and_overlap_are_told_apart():
    spans = [(0, 10, 0), (4, 8, 1), (9, 16, 1), (18, 20, 0)]
    none = Counts(0, 0, 0, 0, 0)
    frame = FrameTiming(
        0, tuple(PacketTiming(0, "q", Interval(a, b), thread, none, gpu=Interval(a, a + 5)) for a, b, thread in spans)
    )
    assert (frame.recording_wall, frame.recording_summed, frame.recording_overlap, frame.gpu_overlap) == (20, 23, 5, 1)
    assert frame.worker_utilization == pytest.approx(23 / 40)


def queues_over_time(scheduler, backend, hints, frames, variant=None):
    """One graph for each frame, of a task that is slow everywhere but on `comp0`."""

    def record(recorder):
        recorder.command_buffer.extend([backend.tick] * (1 if recorder.queue == "comp0" else 5))

    queues = []
    for _ in range(frames):
        declaration = Declaration(
            Graph((), (Task("blur", needs=("compute",), hints=hints),)), {"blur": Callbacks(record)}
        )
        queues.append(scheduler.execute(scheduler.admit(declaration, variant=variant)).token_of("blur").queue)
        scheduler.wait_idle()
    return queues


def test_timing_feedback_calibrates_then_keeps_the_fastest_queue_until_recreation(scheduler, backend):
    anywhere = Hints(timing="any")
    assert queues_over_time(scheduler, backend, anywhere, 60) == ["gfx0"] * 8 + ["comp0"] * 52
    assert queues_over_time(scheduler, backend, anywhere, 1, variant="4K") == ["gfx0"]
    scheduler.recreate(other := SimulatedBackend(DISCRETE))
    assert queues_over_time(scheduler, other, anywhere, 1) == ["gfx0"]


def test_timing_feedback_is_opt_in(scheduler, backend):
    assert set(queues_over_time(scheduler, backend, None, 20)) == {"gfx0"}


def test_a_plan_is_placed_around_the_backlog_unless_loads_are_given(scheduler):
    def placed(**options):
        declaration = Declaration(Graph((), (Task("blur", needs=("compute",), cost=8),)))
        return scheduler.admit(declaration, options=Options(**options)).plan.packets[0].queue

    assert placed() == "gfx0"
    scheduler.submit_outside("gfx0", value=100)
    assert (placed(), placed(queue_loads={"gfx0": 0}), placed(in_flight=2)) == ("comp0", "gfx0", "comp0")
