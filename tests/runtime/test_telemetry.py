"""Timestamps, recording spans, and what the compiler learns from them."""

import dataclasses

import pytest

from syncproof.runtime import Scheduler, Timings
from syncproof.runtime.telemetry import FrameTiming, Interval, PacketTiming
from syncproof.vulkan.backend import VulkanBackend
from syncproof_model.documents import Counts, decode, encode
from tests.runtime.frames import PLAN, TASKS, Scene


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
