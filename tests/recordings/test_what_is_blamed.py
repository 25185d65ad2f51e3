"""A refusal, a finding and a witness each name the call or the state that the reader must look at."""

import pytest

from syncproof_fuzz.streams import Attachment, Commands, Stream, Use
from syncproof_model.documents import InvalidInput
from syncproof_model.recordings import check_calls
from tests.recordings.test_parts_of_ranges import PIXEL, bind
from tests.recordings.test_transfers import marked
from tests.recordings.twins import DEPTH_STENCIL, image, on_queue, read, write


def test_a_malformed_command_of_a_secondary_buffer_is_blamed_and_not_its_execution():
    primary = Commands(s := Stream())
    secondary = Commands(s, within=primary)
    culprit = secondary.record("FillBuffer")
    primary.execute(secondary)
    primary.submit()
    with pytest.raises(InvalidInput) as raised:
        check_calls(s.lines)
    assert raised.value.place == f"call {culprit}"
    assert raised.value.cause.startswith("vkCmdFillBuffer lacks the argument")


def first_event(stream):
    (found,) = check_calls(stream.lines, "z3").violations
    return found.witness.events[0]


def test_a_witness_names_the_marker_whose_stage_is_too_early():
    c = Commands(s := Stream())
    read(c, buffer := s.buffer())
    marked(c, buffer, "TOP_OF_PIPE")
    marker = s.lines[-1]["index"]
    submission = c.submit()
    assert first_event(s).startswith(f"the wait (call {marker}, submitted by call {submission}) is met without")


def test_a_witness_names_no_call_for_what_a_submission_inherits_from_the_host():
    s = Stream()
    buffer = s.buffer(shared=True)
    on_queue(s, 0, write, s.buffer()).submit()
    s.wait_idle(0)
    on_queue(s, 0, write, buffer).submit()
    on_queue(s, 1, read, buffer).submit()
    assert first_event(s).startswith("the wait is met without the write of")


def test_draws_whose_stencil_tests_overlap_are_told_with_the_test_of_each_face():
    c = Commands(s := Stream())
    stored = Use("STORAGE_IMAGE", "write", image(s))
    with c.rendering(Attachment(image(s, DEPTH_STENCIL), "CLEAR")):
        bind(c, stored, PIXEL, state="stencil-test", dynamic=["STENCIL_REFERENCE", "STENCIL_COMPARE_MASK"])
        c.record("SetStencilCompareMask", faceMask=3, compareMask=7)
        c.record("SetStencilReference", faceMask=2, reference=1)
        for front in 2, 3:
            c.record("SetStencilReference", faceMask=1, reference=front)
            c.record("Draw", vertexCount=3, instanceCount=1, firstVertex=0, firstInstance=0)
    c.submit()
    (found,) = check_calls(s.lines).violations
    assert "EQUAL with the reference 1 and the mask 7, or EQUAL with the reference 2 and the mask 7" in found.assumes
