"""The next graph may rely only on what really holds for all of its work."""

import pytest
from msgspec.structs import replace

from syncproof.compiler import Options
from syncproof.runtime import Declaration
from syncproof_model.documents import Signal, Wait
from tests.runtime.frames import WRITE, packet, plan_of
from tests.runtime.test_elision import COPY, LOADED, OUTSIDE, counts
from tests.runtime.test_handoffs import DATA, consumer, ran, use


@pytest.mark.parametrize(
    ("signal", "wait", "inherited"),
    [(Signal(1), Wait("copy0", 1), 1), (Signal(1), Wait("copy0", 1, COPY), 0), (Signal(1, COPY), Wait("copy0", 1), 0)],
    ids=["all commands", "a limited wait", "a limited signal"],
)
def test_only_a_wait_on_all_commands_is_inherited_by_the_next_graph(scheduler, signal, wait, inherited):
    first = plan_of(packet("copy0", signal=signal), packet("gfx0", waits=[wait]))
    scheduler.execute(scheduler.admit(Declaration(), first))
    second = scheduler.admit(Declaration(LOADED), plan_of(packet("gfx0", waits=[OUTSIDE])), receipt=True)
    scheduler.execute(second)
    assert counts(second.receipt()) == [(1, 1 - inherited, 0, 0, inherited)]


def test_a_handoff_waits_for_concurrent_writers_on_every_queue(scheduler, backend):
    shared = replace(DATA, sharing="concurrent", final=None)
    tasks = use("a", WRITE, concurrent=True), use("b", WRITE, concurrent=True)
    program = ran(scheduler, shared, tasks, packet("copy0", "a"), packet("comp0", "b"))
    (completion,) = scheduler.handoff(program, "data").completions
    backend.wait({completion.queue: completion.value}, 0)
    assert not any(backend.pending.values())


def test_a_graph_that_repeats_takes_its_import_once_so_that_memory_stays_flat(scheduler):
    shared = replace(DATA, sharing="concurrent", final=None)
    handoff = scheduler.handoff(ran(scheduler, shared, [use("write", WRITE)], packet("copy0", "write")), "data")
    program = scheduler.admit(consumer(handoff), options=Options(in_flight=2))
    for _ in range(3):
        scheduler.execute(program, {"data": handoff.native})
    assert handoff.custody.taken == [("data", handoff.native)]
