"""Binary and timeline semaphores, and what the host learns."""

import pytest

from syncproof_fuzz.streams import Batch, Commands, Dependency, Stream, Sync, Use
from syncproof_fuzz.streams.commands import texel_region
from syncproof_fuzz.streams.shapes import bits, in_hex, struct
from syncproof_model.recordings import check_calls
from tests.recordings.twins import (
    COPY_READ,
    FILLED,
    RAW,
    WAR,
    WAW,
    image,
    on_queue,
    read,
    twin,
    write,
)

VERSIONS = {"1.0": True, "2": False}
KINDS = {"binary": (None, 0), "timeline": (0, 1)}


def writer_and_reader(s, c, queue=1):
    buffer = s.buffer()
    write(c, buffer)
    return on_queue(s, queue, read, buffer)


@twin(
    RAW,
    "synchronization-semaphores-waiting",
    each={f"{k} {v}": (KINDS[k], VERSIONS[v]) for k in KINDS for v in VERSIONS},
)
def test_a_wait_holds_back_only_its_stages(s, c, wrong, variant):
    (initial, value), old = variant
    reader, done = writer_and_reader(s, c), s.semaphore(initial)
    c.submit(signals=[Sync(done, value)], old=old)
    reader.submit([Sync(done, value, "COMPUTE_SHADER" if wrong else "COPY")], old=old)


@twin(RAW, "synchronization-semaphores-signaling", each=KINDS)
def test_a_signal_holds_only_its_stages(s, c, wrong, kind):
    reader, done = writer_and_reader(s, c), s.semaphore(kind[0])
    c.submit(signals=[Sync(done, kind[1], "COMPUTE_SHADER" if wrong else "COPY")])
    reader.submit([Sync(done, kind[1])])


@twin(RAW, "vkQueueSubmit", each=VERSIONS)
def test_a_signal_covers_earlier_submissions_and_a_wait_later_ones(s, c, wrong, old):
    reader, done = writer_and_reader(s, c), Sync(s.semaphore())
    steps = [c.submit, lambda: s.submit(Batch(signals=[done]), old=old)]
    for step in reversed(steps) if wrong else steps:
        step()
    s.submit(Batch(waits=[done]), queue=1, old=old)
    reader.submit()


@twin(RAW, "synchronization-implicit")
def test_submissions_to_one_queue_overlap(s, c, wrong):
    reader, done = writer_and_reader(s, c, queue=0), [Sync(s.semaphore())]
    c.submit(signals=done)
    reader.submit([] if wrong else done)


@twin(RAW, "synchronization-dependencies-chains")
def test_semaphores_chain_through_an_empty_batch(s, c, wrong):
    reader, first, second = writer_and_reader(s, c), s.semaphore(), s.semaphore()
    c.submit(signals=[Sync(first)])
    s.submit(
        Batch([], [Sync(first, 0, "COMPUTE_SHADER")], [Sync(second, 0, "COPY" if wrong else "ALL_COMMANDS")]), queue=2
    )
    reader.submit([Sync(second)])


@twin("hazard.semaphore-scope", "synchronization-semaphores-waiting")
def test_a_barrier_that_extends_a_wait_names_the_access(s, c, wrong):
    buffer, done, reader = s.buffer(), s.semaphore(), Commands(s, 1)
    write(c, buffer)
    c.submit(signals=[Sync(done)])
    reader.barrier("COMPUTE_SHADER", "COPY" if wrong else COPY_READ)
    read(reader, buffer)
    reader.submit([Sync(done, 0, "COMPUTE_SHADER")])


@twin(RAW, "synchronization-signal-operation-order")
def test_a_narrow_signal_does_not_stand_for_an_earlier_wide_one(s, c, wrong):
    reader, timeline = writer_and_reader(s, c), s.semaphore(0)
    c.submit(signals=[Sync(timeline, 1)])
    s.submit(Batch(signals=[Sync(timeline, 2, "COMPUTE_SHADER")]))
    reader.submit([Sync(timeline, 1 + wrong)])


@twin(RAW, "synchronization-signal-operation-order")
def test_the_signals_of_one_batch_have_no_order(s, c, wrong):
    reader, wide, narrow = writer_and_reader(s, c), Sync(s.semaphore()), Sync(s.semaphore(), 0, "COMPUTE_SHADER")
    c.submit(signals=[wide, narrow])
    reader.submit([Sync((narrow if wrong else wide).semaphore)])


@twin(RAW, "synchronization-semaphores-waiting")
def test_each_wait_takes_one_signal_of_a_binary_semaphore(s, c, wrong):
    reader, done = writer_and_reader(s, c), [Sync(s.semaphore())]
    s.submit(Batch(signals=done))
    s.submit(Batch(waits=done), queue=1)
    s.wait_idle()
    c.submit(signals=done)
    reader.submit([] if wrong else done)


@twin("semaphore.never-signalled", "VUID-vkQueueSubmit-pWaitSemaphores-03238", each=VERSIONS)
def test_a_binary_signal_serves_one_wait(s, c, wrong, old):
    done = [Sync(s.semaphore())]
    c.submit(signals=done, old=old)
    for _ in range(1 + wrong):
        s.submit(Batch(waits=done), queue=1, old=old)


@twin("semaphore.never-signalled", "VUID-vkQueueSubmit2-semaphore-03873")
def test_a_binary_signal_is_submitted_before_its_wait(s, c, wrong):
    done = [Sync(s.semaphore())]
    steps = [lambda: c.submit(signals=done), lambda: s.submit(Batch(waits=done), queue=1)]
    for step in reversed(steps) if wrong else steps:
        step()


@twin("semaphore.never-signalled", "synchronization-semaphores-waiting")
def test_queues_that_wait_for_each_other_are_stuck(s, c, wrong):
    first, second = Sync(s.semaphore(0), 1), Sync(s.semaphore(0), 1)
    c.submit([first], [second])
    s.submit(Batch([], [second] * wrong, [first]), queue=1)
    s.on_device("vkDestroyDevice", None, pAllocator=None)  # until then, the host could still signal


@twin("semaphore.reused", "VUID-vkQueueSubmit-pSignalSemaphores-00067", each=VERSIONS)
def test_a_binary_semaphore_is_waited_for_between_signals(s, c, wrong, old):
    done = [Sync(s.semaphore())]
    c.submit(signals=done, old=old)
    s.submit(Batch([], [] if wrong else done, done), old=old)


@twin("semaphore.reused", "VUID-vkQueueSubmit-pSignalSemaphores-00067")
def test_and_that_wait_is_over_before_the_next_signal(s, c, wrong):
    done, back = [Sync(s.semaphore())], [Sync(s.semaphore())]
    c.submit(signals=done)
    s.submit(Batch([], done, back), queue=1)
    s.submit(Batch([], [] if wrong else back, done))


@twin(RAW, "VkSemaphoreTypeCreateInfo")
def test_a_wait_for_the_initial_value_orders_nothing(s, c, wrong):
    reader, timeline = writer_and_reader(s, c), s.semaphore(5)
    c.submit(signals=[Sync(timeline, 9)])
    reader.submit([Sync(timeline, 5 if wrong else 6)])


@twin(WAR, "synchronization-semaphores-waiting", each=VERSIONS, also=[RAW])
def test_a_timeline_wait_may_be_submitted_before_its_signal(s, c, wrong, old):
    reader, timeline = writer_and_reader(s, c), s.semaphore(0)
    reader.submit([Sync(timeline, 2 - wrong)], old=old)
    s.submit(Batch(signals=[Sync(timeline, 1)]), old=old)
    c.submit(signals=[Sync(timeline, 2)], old=old)


@twin("layout.use", "synchronization-semaphores-waiting")
def test_layouts_follow_the_waits_and_not_the_submissions(s, c, wrong):
    target, ready = image(s), Sync(s.semaphore(0), 1)
    on_queue(s, 1, read, target if wrong else target.at(layout="TRANSFER_SRC_OPTIMAL")).submit([ready])
    c.barrier("", "ALL_COMMANDS", target, ("GENERAL", "TRANSFER_SRC_OPTIMAL"))
    c.submit(signals=[ready])


@twin(RAW, "synchronization-semaphores-waiting", also=["semaphore.not-rising"])
def test_only_what_every_possible_signal_orders_counts(s, c, wrong):
    reader, timeline = writer_and_reader(s, c), s.semaphore(0)
    c.submit(signals=[Sync(timeline, 1)])
    s.submit(Batch([], [Sync(timeline, 1)] * (not wrong), [Sync(timeline, 2)]), queue=2)
    reader.submit([Sync(timeline, 1)])


@twin("semaphore.not-rising", "VUID-VkSubmitInfo2-semaphore-03882", each={"equal": 5, "lower": 4})
def test_a_timeline_rises(s, c, wrong, value):
    timeline = s.semaphore(3)
    c.submit(signals=[Sync(timeline, 5)])
    s.submit(Batch(signals=[Sync(timeline, value if wrong else 6)]))


@twin("semaphore.not-rising", "synchronization-signal-operation-order")
def test_a_batch_signals_a_timeline_once(s, c, wrong):
    timeline = s.semaphore(0)
    signals = [Sync(timeline, 1), Sync(timeline, 2)]
    s.submit(*([Batch(signals=signals)] if wrong else [Batch(signals=[signal]) for signal in signals]))


@twin("semaphore.not-rising", "VUID-VkSemaphoreSignalInfo-value-03259")
def test_the_host_does_not_overtake_a_pending_signal(s, c, wrong):
    timeline = s.semaphore(0)
    c.submit(signals=[Sync(timeline, 1)])
    if not wrong:
        s.wait_for_values(Sync(timeline, 1))
    s.signal(timeline, 2)


@twin(RAW, "vkSignalSemaphore", also=[WAR])
def test_a_host_signal_passes_on_what_the_host_has_waited_for(s, c, wrong):
    reader, gate = writer_and_reader(s, c), s.semaphore(0)
    reader.submit([Sync(gate, 1)])
    c.submit()
    steps = [lambda: s.wait_idle(0), lambda: s.signal(gate, 1)]
    for step in reversed(steps) if wrong else steps:
        step()


def polled(name, **arguments):
    return lambda s, fence, value, result: s.on_device(
        name, result, **{k: v(fence, value) for k, v in arguments.items()}
    )


# Each way to learn that work is done, and the result with which it teaches nothing.
LESSONS = {
    "fence": (lambda s, fence, _, result: s.wait_for_fences(fence, result=result), "VK_TIMEOUT"),
    "status": (polled("vkGetFenceStatus", fence=lambda fence, _: fence), "VK_NOT_READY"),
    "value": (lambda s, _, value, result: s.wait_for_values(value, result=result), "VK_TIMEOUT"),
    "device": (polled("vkDeviceWaitIdle"), "VK_ERROR_OUT_OF_HOST_MEMORY"),
}


@twin(RAW, "synchronization-fences-waiting", each=LESSONS)
def test_the_host_learns_only_from_a_wait_that_succeeds(s, c, wrong, lesson):
    reader, fence, value = writer_and_reader(s, c), s.fence(), Sync(s.semaphore(0), 1)
    c.submit(signals=[value], fence=fence)
    lesson[0](s, fence, value, lesson[1] if wrong else "VK_SUCCESS")
    reader.submit()


@twin(RAW, "vkGetSemaphoreCounterValue")
def test_a_counter_tells_of_the_signals_up_to_its_value(s, c, wrong):
    reader, timeline = writer_and_reader(s, c), s.semaphore(0)
    s.submit(Batch(signals=[Sync(timeline, 1)]))
    c.submit(signals=[Sync(timeline, 2)])
    s.on_device("vkGetSemaphoreCounterValue", semaphore=timeline, pValue=2 - wrong)
    reader.submit()


@twin(RAW, "vkQueueWaitIdle")
def test_an_idle_queue_says_nothing_of_another(s, c, wrong):
    reader = writer_and_reader(s, c)
    c.submit()
    s.wait_idle(int(wrong))
    reader.submit()


@twin(RAW, "synchronization-fences-signaling", each=VERSIONS)
def test_a_fence_covers_earlier_submissions_and_no_later_one(s, c, wrong, old):
    reader, fence = writer_and_reader(s, c), s.fence()
    steps = [c.submit, lambda: s.submit(fence=fence, old=old)]
    for step in reversed(steps) if wrong else steps:
        step()
    s.wait_for_fences(fence)
    reader.submit()


@twin(RAW, "synchronization-fences-signaling")
def test_a_fence_covers_what_its_queue_has_waited_for(s, c, wrong):
    reader, fence, done = writer_and_reader(s, c), s.fence(), [Sync(s.semaphore())]
    c.submit(signals=done)
    s.submit(Batch(waits=[] if wrong else done), queue=2, fence=fence)
    s.wait_for_fences(fence)
    reader.submit()


@twin(RAW, "vkWaitForFences", each={"fences": True, "values": False})
def test_waiting_for_any_teaches_only_what_all_have_in_common(s, c, wrong, by_fence):
    reader, fences, values = writer_and_reader(s, c), [s.fence(), s.fence()], [Sync(s.semaphore(0), 1) for _ in "ab"]
    c.submit(signals=values[:1], fence=fences[0])
    s.submit(Batch(signals=values[1:]), queue=2 * wrong, fence=fences[1])
    s.wait_for_fences(*fences, wait_all=False) if by_fence else s.wait_for_values(*values, wait_all=False)
    reader.submit()


@twin(WAW, "synchronization-fences")
def test_two_frames_in_flight_each_wait_for_their_own_fence(s, c, wrong):
    fences, buffers = [s.fence(signalled=True) for _ in "ab"], [s.buffer(), s.buffer()]
    for frame in range(6):
        fence = fences[frame % 2]
        s.wait_for_fences(fence)
        s.on_device("vkResetFences", fenceCount=1, pFences=[fence])
        on_queue(s, 0, write, buffers[0 if wrong and frame == 5 else frame % 2]).submit(fence=fence)


@twin(WAR, "queries-wait-bit-not-set")
def test_a_timestamp_that_the_host_waits_for_follows_its_stage(s, c, wrong):
    buffer, pool = s.buffer(), s.create("QueryPool", queryType="TIMESTAMP", queryCount=1)
    c.record("ResetQueryPool", queryPool=pool, firstQuery=0, queryCount=1)
    read(c, buffer)
    stage = f"VK_PIPELINE_STAGE_{'TOP' if wrong else 'BOTTOM'}_OF_PIPE_BIT"
    c.record("WriteTimestamp", pipelineStage=stage, queryPool=pool, query=0)
    c.submit()
    result = {"dataSize": 4, "pData": [0] * 4, "stride": 4, "flags": in_hex(2)}
    s.on_device("vkGetQueryPoolResults", queryPool=pool, firstQuery=0, queryCount=1, **result)
    on_queue(s, 1, write, buffer).submit()


@twin(WAR, "vkGetEventStatus")
def test_an_event_that_the_host_sees_set_follows_its_stage(s, c, wrong):
    buffer, event = s.buffer(), s.event()
    read(c, buffer)
    c.set_event(event, [Dependency("COPY", "")], old=True)
    c.submit()
    s.on_device("vkGetEventStatus", "VK_EVENT_RESET" if wrong else "VK_EVENT_SET", event=event)
    on_queue(s, 1, write, buffer).submit()


@twin(RAW, "vkQueueSubmit")
def test_a_submission_that_fails_has_no_effect(s, c, wrong):
    reader = writer_and_reader(s, c)
    index = c.submit()
    s.lines[index + 1]["function"]["return"] = "VK_SUCCESS" if wrong else "VK_ERROR_OUT_OF_DEVICE_MEMORY"
    reader.submit()


def host_copy(s, name, part):
    into = name == "MemoryToImage"
    side, region = (
        "dst" if into else "src",
        struct(f"{name}CopyEXT", pHostPointer="[Binary data]", **texel_region(part)),
    )
    info = struct(
        f"Copy{name}InfoEXT", **{f"{side}Image": part.handle, f"{side}ImageLayout": part.layout}, pRegions=[region]
    )
    s.on_device(f"vkCopy{name}EXT", **{f"pCopy{name}Info": info})


@twin(WAR, "vkCopyMemoryToImage")
def test_the_host_copies_into_an_image_that_the_device_is_done_with(s, c, wrong):
    texture = image(s, usage="HOST_TRANSFER")
    c.dispatch(Use("SAMPLED_IMAGE", "read", texture))
    c.submit()
    if not wrong:
        s.wait_idle()
    host_copy(s, "MemoryToImage", texture)
    c.submit()  # which shows the host's writes to the device


@pytest.mark.parametrize("name", ["MemoryToImage", "ImageToMemory"])
def test_a_host_copy_beyond_its_image_names_the_image(name):
    stream = Stream()
    texture = image(stream, usage="HOST_TRANSFER")
    stream.name(texture, "atlas")
    host_copy(stream, name, texture.box(8, 8, 16, 16))
    assert [found.resource for found in check_calls(stream.lines).violations if found.rule == "call.range"] == ["atlas"]


@twin(RAW, "vkCmdPipelineBarrier2", each={f"after {count} commands": count for count in (0, 40)})
def test_a_signal_covers_no_later_transition_for_the_stages_of_an_earlier_barrier(s, c, wrong, count):
    texture, done = image(s), s.semaphore()
    for _ in range(count):
        c.fill(s.buffer())
    c.barrier(FILLED, COPY_READ)
    c.submit(signals=[Sync(done)] * wrong)
    (later := Commands(s)).barrier("", COPY_READ, texture, ("GENERAL", "TRANSFER_SRC_OPTIMAL"))
    later.submit(signals=[Sync(done)] * (not wrong))
    on_queue(s, 1, read, texture.at(layout="TRANSFER_SRC_OPTIMAL")).submit(waits=[Sync(done)])


@twin(RAW, "vkCopyImageToMemory")
def test_a_fence_does_not_show_writes_to_the_host(s, c, wrong):
    target = image(s, usage="HOST_TRANSFER")
    c.clear(target)
    if not wrong:
        c.barrier(FILLED, "HOST:HOST_READ")
    c.submit()
    s.wait_idle()
    host_copy(s, "ImageToMemory", target)


HOST_USAGES = {
    "for stencil": ("VK_STRUCTURE_TYPE_IMAGE_STENCIL_USAGE_CREATE_INFO", "stencilUsage"),
    "in a chain": ("VK_STRUCTURE_TYPE_IMAGE_USAGE_FLAGS_2_CREATE_INFO_KHR", "usage"),
}


@twin(WAR, "VkImageStencilUsageCreateInfo", each=HOST_USAGES)
def test_a_chained_usage_lets_the_host_copy_too(s, c, wrong, usage):
    texture = image(s, "S8_UINT")
    made = next(line["function"] for line in s.lines[1:] if line["function"]["name"] == "vkCreateImage")
    made["args"]["pCreateInfo"]["pNext"] = {"sType": usage[0], usage[1]: bits("IMAGE_USAGE", "HOST_TRANSFER")}
    read(c, texture)
    c.submit()
    if not wrong:
        s.wait_idle()
    host_copy(s, "MemoryToImage", texture)


@twin("layout.use", "vkTransitionImageLayout")
def test_the_host_can_make_a_transition(s, c, wrong):
    texture = s.image(usage="HOST_TRANSFER")
    change = struct(
        "HostImageLayoutTransitionInfoEXT",
        image=texture.handle,
        newLayout="GENERAL",
        subresourceRange=texture.subresource_range(),
    )
    if not wrong:
        s.on_device("vkTransitionImageLayoutEXT", transitionCount=1, pTransitions=[change])
    read(c, texture)


@twin(RAW, "fundamentals-threadingbehavior", each=LESSONS)
def test_a_wait_may_be_written_down_before_another_threads_submission(s, c, wrong, lesson):
    """A call is written when it returns."""
    reader, fence, value = writer_and_reader(s, c), s.fence(), Sync(s.semaphore(0), 1)
    c.end()
    s.submit(Batch([c], signals=[value]), fence=fence)
    s.lines[-1]["function"]["thread"] = 2
    lesson[0](s, fence, value, lesson[1] if wrong else "VK_SUCCESS")
    if s.lines[-1]["function"]["name"] != "vkDeviceWaitIdle":  # no submission can overlap that call
        s.lines[-2]["function"], s.lines[-1]["function"] = s.lines[-1]["function"], s.lines[-2]["function"]
    reader.submit()


@twin(RAW, "vkQueueBindSparse")
def test_a_sparse_bind_passes_a_semaphore_on(s, c, wrong):
    reader, first, second = writer_and_reader(s, c), s.semaphore(), s.semaphore()
    c.submit(signals=[Sync(first)])
    info = struct("BindSparseInfo", pWaitSemaphores=[first] * (not wrong), pSignalSemaphores=[second])
    s.call("vkQueueBindSparse", "VK_SUCCESS", queue=s.queues[2], bindInfoCount=1, pBindInfo=[info], fence=0)
    reader.submit([Sync(second)])


@twin(RAW, "vkWaitSemaphores")
def test_the_host_learns_only_of_a_signals_stages(s, c, wrong):
    reader, timeline = writer_and_reader(s, c), s.semaphore(0)
    c.submit(signals=[Sync(timeline, 1, "COMPUTE_SHADER" if wrong else "COPY")])
    s.wait_for_values(Sync(timeline, 1))
    reader.submit()


@twin(RAW, "synchronization-fences-waiting")
def test_a_host_wait_does_not_reach_back_to_what_was_submitted_before_it(s, c, wrong):
    reader = writer_and_reader(s, c)
    c.submit()
    steps = [lambda: s.wait_idle(0), reader.submit]
    for step in reversed(steps) if wrong else steps:
        step()


@twin(RAW, "synchronization-semaphores-waiting")
def test_one_timeline_may_count_the_work_of_two_queues(s, c, wrong):
    reader, timeline = writer_and_reader(s, c), s.semaphore(0)
    s.submit(Batch(signals=[Sync(timeline, 1)]), queue=2)
    c.submit([Sync(timeline, 1)], [Sync(timeline, 2)])
    s.submit(Batch([], [Sync(timeline, 2)], [Sync(timeline, 3)]), queue=2)
    reader.submit([Sync(timeline, 1 if wrong else 3)])
