"""Events: what they order, and how their own operations can race."""

from syncproof_fuzz.streams import Attachment, Commands, Dependency, Sync, Use
from tests.recordings.twins import (
    COPIED,
    COPY_READ,
    FILLED,
    LOADED,
    RAW,
    STORED,
    WAR,
    WAW,
    image,
    read,
    twin,
    write,
)

VERSIONS = {"1.0": True, "2": False}
UPLOAD = [Dependency(COPIED, COPY_READ)]
ASYMMETRIC = 0x40


@twin(RAW, "vkCmdWaitEvents2", each=VERSIONS)
def test_the_first_scope_is_fixed_at_the_set(s, c, wrong, old):
    buffer, event = s.buffer(), s.event()
    steps = [lambda: write(c, buffer), lambda: c.set_event(event, UPLOAD, old=old)]
    for step in reversed(steps) if wrong else steps:
        step()
    c.wait_event(event, UPLOAD, old=old)
    read(c, buffer)


@twin(RAW, "vkCmdSetEvent2", each=VERSIONS)
def test_the_second_scope_starts_at_the_wait(s, c, wrong, old):
    buffer, event = s.buffer(), s.event()
    write(c, buffer)
    c.set_event(event, UPLOAD, old=old)
    steps = [lambda: c.wait_event(event, UPLOAD, old=old), lambda: read(c, buffer)]
    for step in reversed(steps) if wrong else steps:
        step()


@twin(RAW, "vkCmdWaitEvents2", each=VERSIONS)
def test_an_event_holds_only_its_stages_and_ranges(s, c, wrong, old):
    buffer, event = s.buffer(), s.event()
    entries = [Dependency(COPIED, COPY_READ, buffer[: 256 - wrong])]
    write(c, buffer)
    c.set_event(event, entries, old=old)
    c.wait_event(event, entries, old=old)
    read(c, buffer)


@twin(RAW, "vkCmdWaitEvents")
def test_a_wait_on_several_events_holds_what_came_before_each(s, c, wrong):
    first, second, events = s.buffer(), s.buffer(), [s.event(), s.event()]
    write(c, first)
    c.set_event(events[0], UPLOAD, old=True)
    c.dispatch(Use("STORAGE_BUFFER", "write", second))
    if wrong:
        write(c, first := s.buffer())
    c.set_event(events[1], [Dependency(STORED, "")], old=True)
    index = c.wait_event(events[0], [*UPLOAD, Dependency(STORED, COPY_READ)], old=True)
    s.lines[index + 1]["function"]["args"] |= {"eventCount": 2, "pEvents": events}
    read(c, first)
    read(c, second)


@twin(WAR, "synchronization-dependencies-chains", each=VERSIONS)
def test_an_event_chains_with_barriers_on_both_sides(s, c, wrong, old):
    buffer, event, link = s.buffer(), s.event(), [Dependency("VERTEX_SHADER", "FRAGMENT_SHADER")]
    read(c, buffer)
    c.barrier("COPY", "COMPUTE_SHADER" if wrong else "VERTEX_SHADER")
    c.set_event(event, link, old=old)
    c.wait_event(event, link, old=old)
    c.barrier("FRAGMENT_SHADER", "CLEAR")
    c.fill(buffer)


@twin(WAR, "vkCmdSetEvent2", each=VERSIONS, also=["layout.use", "layout.old", RAW])
def test_an_events_transition_races_with_a_read_between_set_and_wait(s, c, wrong, old):
    target, event = image(s), s.event()
    entries = [Dependency("COPY", FILLED, target, ("GENERAL", "TRANSFER_DST_OPTIMAL"))]
    steps = [lambda: read(c, target), lambda: c.set_event(event, entries, old=old)]
    for step in reversed(steps) if wrong else steps:
        step()
    c.wait_event(event, entries, old=old)
    c.clear(target.at(layout="TRANSFER_DST_OPTIMAL"))


@twin(RAW, "vkCmdSetEvent2", each=VERSIONS, also=["event.race"])
def test_setting_an_event_that_is_set_does_nothing(s, c, wrong, old):
    buffer, event = s.buffer(), s.event()
    c.set_event(event, UPLOAD, old=old)
    c.barrier("ALL_COMMANDS", "ALL_COMMANDS")
    if not wrong:
        c.reset_event(event, "ALL_COMMANDS", old=old)
        c.barrier("ALL_COMMANDS", "ALL_COMMANDS")
    write(c, buffer)
    c.set_event(event, UPLOAD, old=old)
    c.wait_event(event, UPLOAD, old=old)
    read(c, buffer)


@twin("event.race", "VUID-vkCmdResetEvent2-event-03832", each=VERSIONS)
def test_a_reset_must_follow_the_wait(s, c, wrong, old):
    """Resetting in the wait's destination stage is enough."""
    event, entries = s.event(), [Dependency(COPIED, LOADED)]
    c.set_event(event, entries, old=old)
    c.wait_event(event, entries, old=old)
    c.reset_event(event, "VERTEX_SHADER" if wrong else "COMPUTE_SHADER", old=old)


@twin("event.race", "vkCmdWaitEvents2", each=VERSIONS)
def test_a_set_must_follow_the_reset(s, c, wrong, old):
    event = s.event()
    c.reset_event(event, "COMPUTE_SHADER", old=old)
    c.barrier("COMPUTE_SHADER" if wrong else "ALL_COMMANDS", "ALL_COMMANDS")  # an event changes in no stage
    c.set_event(event, UPLOAD, old=old)
    c.wait_event(event, UPLOAD, old=old)


@twin("event.race", "vkCmdWaitEvents2", each=VERSIONS)
def test_a_reset_must_follow_the_set(s, c, wrong, old):
    event = s.event()
    c.set_event(event, UPLOAD, old=old)
    c.barrier("ALL_COMMANDS", "VERTEX_SHADER" if wrong else "COMPUTE_SHADER")
    c.reset_event(event, "COMPUTE_SHADER", old=old)


@twin("event.race", "vkResetEvent")
def test_the_host_resets_an_event_once_the_wait_is_done(s, c, wrong):
    event = s.event()
    c.set_event(event, UPLOAD)
    c.wait_event(event, UPLOAD)
    for _ in range(2):
        c.submit()
        if not wrong:
            s.wait_idle(0)
        s.on_device("vkResetEvent", event=event)


@twin("event.never-set", "VUID-vkCmdWaitEvents2-pEvents-03841", each=VERSIONS)
def test_a_wait_needs_a_set_earlier_on_its_queue(s, c, wrong, old):
    event, earlier = s.event(), Commands(s)
    earlier.set_event(s.event() if wrong else event, UPLOAD, old=old)
    c.wait_event(event, UPLOAD, old=old)
    earlier.submit()


@twin("event.never-set", "VUID-vkCmdWaitEvents2-pEvents-03841")
def test_a_reset_undoes_the_set(s, c, wrong):
    event = s.event()
    c.set_event(event, UPLOAD)
    c.barrier("ALL_COMMANDS", "ALL_COMMANDS")
    c.reset_event(event if wrong else s.event(), "ALL_COMMANDS")
    c.barrier("ALL_COMMANDS", "ALL_COMMANDS")
    c.wait_event(event, UPLOAD)


@twin("event.never-set", "VUID-vkCmdWaitEvents2-pEvents-03840", each=VERSIONS)
def test_the_host_may_set_an_event(s, c, wrong, old):
    event = s.event()
    c.wait_event(event, [Dependency("HOST:HOST_WRITE", COPY_READ)], old=old)
    if not wrong:
        s.on_device("vkSetEvent", event=event)


MISMATCHES = {
    "other masks": ({}, {"entries": [Dependency(COPIED, LOADED)]}),
    "an old set": ({"old": True}, {}),
    "an old wait": ({}, {"old": True}),
    "other old stages": ({"old": True}, {"old": True, "entries": [Dependency(STORED, COPY_READ)]}),
}


@twin("event.mismatch", "VUID-vkCmdWaitEvents2-pEvents-10788", each=MISMATCHES)
def test_a_wait_repeats_its_set(s, c, wrong, forms):
    event = s.event()
    c.set_event(event, UPLOAD, **forms[0])
    c.wait_event(event, **{"entries": UPLOAD} | forms[wrong])


@twin("event.mismatch", "VUID-vkCmdWaitEvents2-pEvents-10790", features=["maintenance9"], also=[RAW])
def test_an_asymmetric_event_repeats_only_its_source_stages(s, c, wrong):
    buffer, event = s.buffer(), s.event()
    write(c, buffer)
    c.set_event(event, [Dependency("COMPUTE_SHADER" if wrong else "COPY", "")], flags=ASYMMETRIC)
    c.wait_event(event, [Dependency(COPIED, COPY_READ, buffer)], flags=ASYMMETRIC)
    read(c, buffer)


@twin("event.other-queue", "synchronization-events", each=VERSIONS)
def test_an_event_stays_on_its_queue(s, c, wrong, old):
    event, done, waiter = s.event(), Sync(s.semaphore()), Commands(s, int(wrong))
    c.set_event(event, UPLOAD, old=old)
    c.submit(signals=[done])
    waiter.wait_event(event, UPLOAD, old=old)
    waiter.submit([done])


@twin("layout.old", "vkCmdSetEvent2", also=[WAW])
def test_a_new_events_transition_is_made_once_however_many_wait(s, c, wrong):
    """An old wait has its own barriers, so it makes the transition each time."""
    target, event = image(s), s.event()
    entries = [Dependency("COPY", COPY_READ, target, ("GENERAL", "TRANSFER_SRC_OPTIMAL"))]
    c.set_event(event, entries, old=wrong)
    for _ in range(2):
        c.wait_event(event, entries, old=wrong)


@twin(RAW, "vkCmdWaitEvents", each=VERSIONS)
def test_a_wait_within_a_subpass_holds_back_its_draws(s, c, wrong, old):
    buffer, event, entries = s.buffer(), s.event(), [Dependency(COPIED, "FRAGMENT_SHADER:SHADER_READ")]
    write(c, buffer)
    c.set_event(event, entries, old=old)
    with c.render_pass([Attachment(image(s))]):
        c.wait_event(event, entries, old=old)
        c.draw(Use("STORAGE_BUFFER", "read", buffer, "VERTEX" if wrong else "FRAGMENT"))


@twin(RAW, "vkCmdWaitEvents2", each=VERSIONS)
def test_an_event_works_from_one_secondary_buffer_to_another(s, c, wrong, old):
    buffer, event, first, second = s.buffer(), s.event(), Commands(s, within=c), Commands(s, within=c)
    write(second if wrong else first, buffer)
    first.set_event(event, UPLOAD, old=old)
    second.wait_event(event, UPLOAD, old=old)
    read(second, buffer)
    c.execute(first, second)


@twin("event.race", "VUID-vkCmdResetEvent2-event-03832", each=VERSIONS)
def test_a_buffer_that_resets_its_event_can_run_again_after_a_fence(s, c, wrong, old):
    event, fence = s.event(), s.fence()
    c.set_event(event, UPLOAD, old=old)
    c.wait_event(event, UPLOAD, old=old)
    c.reset_event(event, "COPY", old=old)
    c.submit(fence=fence)
    if not wrong:
        s.wait_for_fences(fence)
    c.submit()


@twin("event.race", "vkSetEvent")
def test_the_host_sets_an_event_only_once_its_reset_has_run(s, c, wrong):
    event = s.event()
    c.reset_event(event, COPIED)
    c.submit()
    if not wrong:
        s.wait_idle(0)
    s.on_device("vkSetEvent", event=event)


@twin("event.race", "VUID-vkCmdResetEvent2-event-03832")
def test_a_reset_must_follow_the_wait_for_its_own_event(s, c, wrong):
    """The wait for the other event holds back other stages, and so is no link in that chain."""
    own, other = s.event(), s.event()
    for event, entries in (own, UPLOAD), (other, [Dependency(STORED, LOADED)]):
        c.set_event(event, entries)
        c.wait_event(event, entries)
    c.reset_event(own, LOADED if wrong else COPY_READ)
