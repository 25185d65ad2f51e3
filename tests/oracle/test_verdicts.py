"""Traces whose verdicts are model-labelled from the specification. The oracle and both engines must give them."""

import pytest

from benchmarks.oracle import ENGINES
from syncproof_fuzz.small_traces import (
    ALL,
    ALPHABETS,
    BLEND,
    BOTH,
    COLOR,
    COMPUTE,
    COPY,
    FILL,
    FIRST,
    GENERAL,
    HOST,
    INPUT,
    LOAD,
    MEMORY,
    PAINT,
    SECOND,
    SOURCE,
    STORE,
    UNDEFINED,
    A,
    B,
    C,
    attachment,
    barrier,
    call,
    entry,
    semaphore,
    set_event,
    signal,
    subpass_dependency,
    transition,
    use,
    wait,
    wait_event,
)
from syncproof_model import oracle
from syncproof_model.trace import ops
from syncproof_model.trace.scopes import NOTHING

JUDGES = {"oracle": lambda trace: not oracle.objection(trace), **ENGINES}
FULL = barrier(MEMORY, MEMORY)
PAIRS = []


def pair(alphabet):
    """The function gives a right word, and with `wrong` its near twin."""

    def note(word):
        PAIRS.append(pytest.param(ALPHABETS[alphabet], word, id=word.__name__))

    return note


@pair("barriers")
def a_read_needs_the_write_made_visible(wrong):
    return use(FILL), barrier(FILL, COMPUTE if wrong else LOAD), use(LOAD)


@pair("barriers")
def a_write_after_a_read_needs_only_order(wrong):
    return use(LOAD), barrier(COPY if wrong else COMPUTE, COPY), use(FILL)


@pair("barriers")
def entries_of_one_call_do_not_chain(wrong):
    entries = entry(FILL, COMPUTE), entry(COMPUTE, LOAD)
    return use(FILL), *([call(*entries)] if wrong else map(call, entries)), use(LOAD)


@pair("semaphores")
def a_semaphore_flushes_only_its_own_stages(wrong):
    return use(FILL), barrier(COPY, COMPUTE), semaphore(A, COMPUTE if wrong else COPY, B, ALL), use(LOAD, B)


@pair("semaphores")
def what_one_queue_has_seen_another_has_not(wrong):
    signalled = () if wrong else (semaphore(A, ALL, B, ALL),)
    return use(FILL), barrier(FILL, LOAD, BOTH), use(LOAD), *signalled, use(LOAD, B)


@pair("transitions")
def cells_that_one_write_covers_keep_their_own_layouts(wrong):
    apart = transition(ALL, MEMORY, GENERAL, "TRANSFER_DST_OPTIMAL", SECOND)
    return apart, use(FILL), FULL, use(LOAD, cells=SECOND if wrong else FIRST, layout=GENERAL)


@pair("semaphores")
def a_barrier_reaches_no_write_of_another_queue(wrong):
    reader = B if wrong else A
    return use(FILL), barrier(FILL, LOAD, BOTH, on=reader), use(LOAD, reader)


@pair("timelines")
def a_wait_that_either_signal_meets_needs_both_to_follow(wrong):
    relay = () if wrong else (wait(B, ALL, A),)
    return use(FILL), signal(A, ALL), *relay, signal(B, ALL), wait(C, ALL, A, B), use(LOAD, C)


@pair("events")
def an_event_covers_only_what_came_before_it_was_set(wrong):
    return *(use(FILL), set_event(COPY))[:: -1 if wrong else 1], wait_event(FILL, LOAD), use(LOAD)


@pair("the host")
def the_host_needs_a_domain_operation(wrong):
    shown = barrier(FILL, ALL if wrong else "HOST HOST_READ")
    return use(FILL), shown, semaphore(A, ALL, HOST, ALL), use("HOST HOST_READ", HOST)


@pair("the host")
def a_barrier_to_the_host_chains_to_nothing_on_the_device(wrong):
    second = "HOST HOST_READ" if wrong else "HOST|COPY HOST_READ"
    return use(FILL), barrier(FILL, second, BOTH), barrier(ALL, LOAD), use(LOAD)


@pair("transitions")
def transitions_that_a_driver_may_skip_order_no_write_with_the_next(wrong):
    there, back = transition(FILL, "", GENERAL, SOURCE), transition(ALL, COPY, SOURCE, GENERAL)
    return use(FILL, layout=GENERAL), there, back, transition("" if wrong else COPY, "", GENERAL, SOURCE)


@pair("transitions")
def a_transition_from_undefined_loses_the_contents(wrong):
    return transition(ALL, MEMORY, UNDEFINED if wrong else GENERAL, SOURCE), use(LOAD, layout=SOURCE)


@pair("aliased images")
def a_read_of_another_subresource_excuses_no_write(wrong):
    fill, read = use(FILL, cells=FIRST, layout=GENERAL), use(LOAD, cells=SECOND if wrong else FIRST, layout=GENERAL)
    return fill, barrier(MEMORY, LOAD), read, barrier(ALL, ALL), use(STORE, of=1)


@pair("aliased buffers")
def a_read_through_an_alias_excuses_a_write(wrong):
    read = use(LOAD, cells=SECOND if wrong else FIRST, of=1)
    return use(FILL, cells=SECOND), barrier(MEMORY, LOAD), read, barrier(ALL, ALL), use(FILL, cells=SECOND)


@pair("aliased buffers")
def contents_that_two_buffers_share_are_lost_to_both(wrong):
    return use(FILL), FULL, use(STORE, cells=SECOND if wrong else FIRST, of=2), FULL, use(LOAD, of=1)


@pair("aliased buffers")
def a_buffer_regains_contents_from_one_that_shares_them(wrong):
    return use(STORE, of=2), FULL, use(FILL, cells=FIRST if wrong else BOTH), FULL, use(LOAD, of=1)


@pair("subpasses")
def a_load_that_reads_precedes_later_subpasses_too(wrong):
    return attachment(1, "load", PAINT if wrong else BLEND), attachment(2, "draw", PAINT)


@pair("subpasses")
def subpass_dependencies_of_two_passes_do_not_chain(wrong):
    onward, between = subpass_dependency(1, PAINT, 2, INPUT), [] if wrong else [barrier(COLOR, COLOR)]
    again = subpass_dependency(0, FILL, 1, BLEND)
    return attachment(1, "draw", PAINT), onward, *between, again, onward, attachment(2, "input", INPUT)


@pytest.mark.parametrize("judge", JUDGES)
@pytest.mark.parametrize(("alphabet", "word"), PAIRS)
def test_the_right_word_is_accepted_and_its_twin_is_not(alphabet, word, judge):
    assert [JUDGES[judge](alphabet.trace(word(wrong))) for wrong in (False, True)] == [True, False]


def test_the_oracle_refuses_what_it_does_not_know():
    opening, present = ALPHABETS["transitions"].opening, ops.Effect(NOTHING, NOTHING, "present")
    guessed = ALPHABETS["barriers"].trace([use(LOAD, loose="an index is not known")])
    for trace in [ops.Mark(None)], [*opening, ops.Barrier(None, ((present, 0, BOTH),))], guessed:
        with pytest.raises(oracle.OutOfScope):
            oracle.objection(trace)


@pytest.mark.parametrize("judge", JUDGES)
def test_a_later_start_overrides_an_earlier_one(judge):
    starts = ops.Start(BOTH, GENERAL, None, True), ops.Start(SECOND, SOURCE, None, True)
    image = ops.Create(0, BOTH, ("COLOR",), starts=starts)
    alphabet = ALPHABETS["transitions"]
    fills = ([image, *alphabet.trace([use(FILL, cells=cells)])[len(alphabet.opening) :]] for cells in (FIRST, SECOND))
    assert [JUDGES[judge](trace) for trace in fills] == [True, False]
