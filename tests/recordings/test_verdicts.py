"""The four classes of access, and what a finding says."""

import pytest

from syncproof_fuzz.streams import Attachment, Commands, Dependency, Stream, Subpass, SubpassDependency, Sync, Use
from syncproof_fuzz.streams.mutations import Mutation, name_of
from syncproof_model.recordings import check_calls, check_recording
from tests.recordings.twins import (
    BLENDED,
    COPIED,
    COPY_READ,
    DRAWN,
    ENGINES,
    EVERYTHING,
    FILLED,
    LOADED,
    RAW,
    STORED,
    image,
    on_queue,
    read,
    write,
)
from tests.spirv.shaders import assembled

pytestmark = pytest.mark.parametrize("engine", ENGINES)


def judged(engine, action, *, separated=False):
    """The verdict on a fill, and then `action` on the same buffer."""
    s = Stream()
    buffer, c = s.buffer(), Commands(s)
    c.fill(buffer)
    if separated:
        c.barrier(EVERYTHING, EVERYTHING)
    action(c, buffer)
    c.submit()
    return check_calls(s.lines, engine=engine)


def drawn(c, **arguments):
    with c.rendering(Attachment(image(c.stream))):
        c.draw(**arguments)


def bounded(c, buffer):
    c.dispatch(Use("STORAGE_BUFFER", "read", buffer))


LOOSE = {
    "an array indexed at run time": lambda c, b: c.dispatch(
        Use("STORAGE_BUFFER", "read", [c.stream.buffer(), b], element=None)
    ),
    "vertices of an indexed draw": lambda c, b: drawn(c, vertices=b, indices=c.stream.buffer()),
    "vertices of an indirect draw": lambda c, b: drawn(c, vertices=b, indirect=c.stream.buffer()),
    "indices of an indirect draw": lambda c, b: drawn(c, indices=b, indirect=c.stream.buffer()),
}


def with_code(c, buffer, code):
    bounded(c, buffer)
    for line in c.stream.lines:
        if name_of(line) == "vkCreateShaderModule":
            line["function"]["args"]["pCreateInfo"]["pCode"] = code


def by_descriptor_buffer(c, buffer):
    program = c.use(Use("STORAGE_BUFFER", "read", c.stream.buffer()))
    binding = {
        "sType": "VK_STRUCTURE_TYPE_DESCRIPTOR_BUFFER_BINDING_INFO_EXT",
        "address": buffer.address,
        "usage": "0x00400000",
        "pNext": None,
    }
    c.record("BindDescriptorBuffersEXT", bufferCount=1, pBindingInfos=[binding])
    where = {"pipelineBindPoint": program.bind_point, "layout": program.layout, "firstSet": 0}
    c.record("SetDescriptorBufferOffsetsEXT", **where, setCount=1, pBufferIndices=[0], pOffsets=[0])
    c.dispatch()


def running(body, declarations=""):
    return lambda c, b: with_code(c, b, list(assembled(body, declarations=declarations)))


UNKNOWN = {
    "an image from a number": running("ToImage %uint %x %1"),
    "a structure from a number": running("ToAccelerationStructure %uint %x %1"),
    "a descriptor heap": running("Load %block %x %heap", "Variable %to_block %heap 12; Decorate %heap 11 5123"),
    "a pointer": lambda c, b: c.dispatch(Use("POINTER", "read", b)),
    "a descriptor buffer": by_descriptor_buffer,
    "mapped memory": lambda c, b: c.stream.map(b.memory),
    "a marker": lambda c, b: c.record(
        "WriteBufferMarker2AMD", stage=0, dstBuffer=c.stream.buffer().handle, dstOffset=0
    ),
    "missing SPIR-V": lambda c, b: with_code(c, b, "[Binary data]"),
    "a command of the future": lambda c, b: c.record("TeleportBufferXYZ", buffer=b.handle),
    "a command that the model lacks": lambda c, b: c.record("DecodeVideoKHR", pDecodeInfo={"srcBuffer": b.handle}),
}


def test_an_exact_conflict_assumes_nothing(engine):
    verdict = judged(engine, read)
    assert [(found.rule, bool(found.assumes)) for found in verdict.violations] == [(RAW, False)]
    assert not (verdict.ok or verdict.proved or verdict.unchecked)


def test_a_bounded_conflict_says_what_it_assumes(engine):
    (found,) = judged(engine, bounded).violations
    assert (found.rule, bool(found.assumes)) == (RAW, True)


@pytest.mark.parametrize("action", LOOSE.values(), ids=LOOSE)
def test_a_loose_conflict_is_unchecked(engine, action):
    verdict = judged(engine, action)
    assert (verdict.ok, verdict.proved) == (True, False)
    assert all(gap.reason and gap.count for gap in verdict.unchecked) and verdict.unchecked


@pytest.mark.parametrize("action", [read, bounded, *LOOSE.values()], ids=["exact", "bounded", *LOOSE])
def test_without_a_conflict_they_are_all_proved(engine, action):
    verdict = judged(engine, action, separated=True)
    assert (verdict.proved, list(verdict.unchecked)) == (True, [])


@pytest.mark.parametrize("separated", [False, True])
@pytest.mark.parametrize("action", UNKNOWN.values(), ids=UNKNOWN)
def test_an_unknown_access_is_always_unchecked(engine, action, separated):
    verdict = judged(engine, action, separated=separated)
    assert (verdict.ok, verdict.proved, bool(verdict.unchecked)) == (True, False, True)


@pytest.mark.parametrize(("use", "rule"), [(read, "layout.discarded"), (write, "hazard.write-not-visible")])
@pytest.mark.parametrize(
    ("hidden", "tiling", "explains"),
    [
        ("a pointer", "OPTIMAL", False),
        ("a pointer", "LINEAR", True),
        ("a structure from a number", "OPTIMAL", False),
        ("a marker", "OPTIMAL", False),
        ("an image from a number", "OPTIMAL", True),
        ("a descriptor heap", "OPTIMAL", True),
        ("a descriptor buffer", "OPTIMAL", True),
        ("missing SPIR-V", "OPTIMAL", True),
        ("a command of the future", "OPTIMAL", True),
    ],
)
def test_a_hidden_access_explains_a_finding_only_if_it_can_reach_the_image(engine, hidden, tiling, explains, use, rule):
    """Addresses lead to buffers, and only a linear image can share their contents (`resources-memory-aliasing`)."""
    s = Stream()
    c, picture = Commands(s), image(s)
    (info,) = (line["function"]["args"]["pCreateInfo"] for line in s.lines if name_of(line) == "vkCreateImage")
    info["tiling"] = f"VK_IMAGE_TILING_{tiling}"
    write(c, picture)
    c.barrier(COPIED, COPY_READ, picture, ("UNDEFINED", "GENERAL"))
    UNKNOWN[hidden](c, s.buffer())
    use(c, picture)
    c.submit()
    verdict = check_calls(s.lines, engine=engine)
    assert [found.rule for found in verdict.violations] == [rule] * (not explains)
    assert any("would explain" in gap.reason for gap in verdict.unchecked) == explains


@pytest.mark.parametrize("hides", [False, True])
def test_a_pointer_may_explain_a_finding_on_a_buffer(engine, hides):
    def overwrite(c, buffer):
        c.barrier(FILLED, "COPY")
        if hides:
            UNKNOWN["a pointer"](c, buffer)
        write(c, buffer)

    assert [found.rule for found in judged(engine, overwrite).violations] == ["hazard.write-not-visible"] * (not hides)


@pytest.mark.parametrize("kind", ["STORAGE_BUFFER", "loose"])
def test_a_write_that_may_not_happen_hides_no_earlier_one(engine, kind):
    """The fill is never shown to the read, and only a shader that overwrote all of it would make that right."""
    s = Stream()
    buffer, c = s.buffer(), Commands(s)
    c.fill(buffer)
    if kind == "loose":
        c.dispatch(Use("STORAGE_BUFFER", "write", [buffer, s.buffer()], element=None))
    else:
        c.barrier("CLEAR", "COMPUTE_SHADER")
        c.dispatch(Use("STORAGE_BUFFER", "write", buffer))
    c.barrier(STORED, COPY_READ)
    read(c, buffer)
    c.submit()
    assert not check_calls(s.lines, engine=engine).ok


@pytest.mark.parametrize("offset", [0, 1])
def test_a_dependency_between_different_views_is_not_proved(engine, offset):
    s = Stream()
    c, layered = Commands(s), image(s, layers=2)
    between = SubpassDependency(0, 1, DRAWN, BLENDED, 2)
    with c.render_pass([Attachment(layered)], [Subpass([0], view_mask=3)] * 2, [between], old=False):
        c.draw()
        c.next_subpass()
        c.draw()
    c.submit()
    (info,) = (line["function"]["args"]["pCreateInfo"] for line in s.lines if name_of(line) == "vkCreateRenderPass2")
    info["pDependencies"][0]["viewOffset"] = offset
    assert check_calls(s.lines, engine=engine).proved == (not offset)


def test_unchecked_accesses_are_counted(engine):
    def thrice(c, buffer):
        c.use(Use("POINTER", "read", buffer))
        for _ in range(3):
            c.dispatch()

    assert [gap.count for gap in judged(engine, thrice).unchecked] == [3]


def test_a_finding_names_its_calls_its_resource_and_its_labels(engine):
    s = Stream()
    buffer, c, later = s.buffer(), Commands(s), Commands(s, 1)
    s.name(buffer, "particles")
    with c.label("spawn"):
        calls = [c.fill(buffer)]
    with later.label("save"):
        calls.append(read(later, buffer))
    calls += [c.submit(), later.submit()]
    (found,) = check_calls(s.lines, engine=engine).violations
    assert sorted(found.calls) == calls
    assert all(words in found.message for words in ("particles", "spawn", "save", "vkCmdFillBuffer", "vkCmdCopyBuffer"))


def frames(count, padding=0):
    s = Stream()
    for _ in range(padding):
        s.fence()
    target = image(s, "R32_SFLOAT")
    for _ in range(count):
        c = Commands(s)
        c.clear(target)
        read(c, target)
        c.submit()
        s.wait_idle()
    return s


def test_a_fault_of_every_frame_is_one_finding_whose_name_outlives_handles_and_engines(engine):
    (once,), (often,) = (check_calls(s.lines, engine=engine).violations for s in (frames(1), frames(5, padding=3)))
    assert once.name == often.name == check_calls(frames(1).lines).violations[0].name
    assert "R32_SFLOAT" in often.message


def test_a_file_gets_the_verdict_of_its_lines(engine, tmp_path):
    stream = frames(2)
    (tmp_path / "calls.jsonl").write_bytes(stream.encoded())
    found = check_recording(tmp_path / "calls.jsonl", engine=engine).violations
    assert [each.name for each in found] == [each.name for each in check_calls(stream.lines, engine=engine).violations]


def test_a_file_that_is_cut_short_is_judged_and_never_proved(engine, tmp_path):
    s = Stream()
    on_queue(s, 0, write, s.buffer()).submit()
    s.wait_idle()
    (tmp_path / "calls.jsonl").write_bytes(s.encoded()[:-20])
    verdict = check_recording(tmp_path / "calls.jsonl", engine=engine)
    assert (verdict.ok, verdict.proved) == (True, False)


@pytest.mark.parametrize("races", [False, True])
def test_a_buffer_that_is_never_submitted_is_judged_alone(engine, races):
    """It may have been meant to run after anything, so its images' layouts and its events are taken on trust."""
    s = Stream()
    target, c, other = s.image(), Commands(s), Commands(s)
    other.clear(target)
    c.wait_event(s.event(), [Dependency(COPIED, FILLED)])
    c.clear(target)
    c.barrier(FILLED, LOADED if races else COPY_READ)
    read(c, target)
    assert [found.rule for found in check_calls(s.lines, engine=engine).violations] == [RAW] * races


def test_commands_keep_their_meaning_under_khr_spellings(engine):
    s = Stream()
    buffer, c = s.buffer(), Commands(s)
    c.copy(s.buffer(), buffer, two=True)
    barrier = c.barrier(COPIED, COPY_READ)
    read(c, buffer)
    c.submit()
    for line in s.lines:
        if name_of(line).endswith("2"):
            line["function"]["name"] += "KHR"
    assert check_calls(s.lines, engine=engine).proved
    assert not check_calls(Mutation("", barrier + 1).applied_to(s.lines), engine=engine).ok


def with_old_barrier(s, c):
    buffer = s.buffer()
    c.fill(buffer)
    c.barrier(FILLED, "COMPUTE_SHADER:SHADER_READ", old=True)
    c.dispatch(Use("UNIFORM_BUFFER", "read", buffer))
    c.submit()


def with_dependency(s, c):
    target = image(s)
    c.clear(target)
    with c.render_pass([Attachment(target, "LOAD")], dependencies=[SubpassDependency(None, 0, FILLED, DRAWN)]):
        pass
    c.submit()


def with_wait(s, c):
    buffer, done = s.buffer(), s.semaphore()
    c.fill(buffer)
    c.submit(signals=[Sync(done)], old=True)
    on_queue(s, 1, read, buffer).submit([Sync(done, 0, "COMPUTE_SHADER")], old=True)


def with_narrow_wait_for_an_acquire(s, c):
    buffer, done, reader = s.buffer(), s.semaphore(), Commands(s, 2)
    c.barrier("", "", buffer, families=(0, 1), old=True)
    c.submit(signals=[Sync(done)], old=True)
    reader.barrier("", "COMPUTE_SHADER:SHADER_READ", buffer, families=(0, 1), old=True)
    reader.submit([Sync(done, 0, "COMPUTE_SHADER")], old=True)


def with_write_after_a_release(s, c):
    """The release's own destination masks would be ignored."""
    c.barrier("", "", buffer := s.buffer(), families=(0, 1), old=True)
    c.fill(buffer)
    c.submit()


def with_wrong_layout(s, c):
    c.clear(image(s).at(layout="TRANSFER_DST_OPTIMAL"))
    c.submit()


@pytest.mark.parametrize(
    ("scene", "words"),
    [
        (with_narrow_wait_for_an_acquire, ("VK_PIPELINE_STAGE_ALL_COMMANDS_BIT", "An acquire runs in no stage")),
        (with_write_after_a_release, ("Before vkCmdFillBuffer", "srcStageMask = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT")),
        (with_wrong_layout, ("from VK_IMAGE_LAYOUT_GENERAL to VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL",)),
        (with_old_barrier, ("vkCmdPipelineBarrier", "VK_ACCESS_UNIFORM_READ_BIT")),
        (with_dependency, ("ependency", "VK_ACCESS_COLOR_ATTACHMENT_READ_BIT")),
        (with_wait, ("pWaitDstStageMask", "VK_PIPELINE_STAGE_TRANSFER_BIT")),
    ],
)
def test_a_fix_is_in_the_programs_own_api(engine, scene, words):
    s = Stream()
    scene(s, Commands(s))
    (found,) = check_calls(s.lines, engine=engine).violations
    assert all(word in found.fix.text for word in words), found.fix.text
    assert "_2_" not in found.fix.text
