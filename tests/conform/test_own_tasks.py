"""An engine's own commands, such as a first clear, are judged with the graph's."""

import pytest
from msgspec.structs import replace

from syncproof_fuzz.implementation import Amended, Own, Reference
from syncproof_fuzz.own import with_own
from syncproof_fuzz.targets import judge, read_trial, smallest
from syncproof_fuzz.trees import parts, put
from syncproof_fuzz.trial import Trial, save_failure
from syncproof_model.documents import Barrier, Graph, Resource, Task, Use
from tests.conform.engines import command_for

READ = Task("read", (Use("kept", "COMPUTE_SHADER", ("SHADER_STORAGE_READ",)),))
CLEAR = Task("clear", (Use("kept", "CLEAR", ("TRANSFER_WRITE",)),), once=True)


def trial_with(lifetime="persistent", *more):
    return Trial(
        target="declarations", graph=Graph((Resource("kept", "buffer", 64, lifetime=lifetime),), (READ, *more))
    )


class Adds(Reference):
    def __init__(self, own, *, is_synchronized=True):
        super().__init__()
        self.own, self.is_synchronized = own, is_synchronized

    def compile(self, graph, topology, options):
        plan = super().compile(with_own(graph, self.own), topology, options)
        for path, _ in reversed([] if self.is_synchronized else list(parts(plan, Barrier))):
            plan = put(plan, path)
        return Amended(plan, self.own)


def test_a_first_clear_with_no_barrier_fails_shrinks_checks_and_replays(syncproof, tmp_path):
    trial, careless = trial_with("persistent", Task("idle")), Adds(Own(tasks=(CLEAR,)), is_synchronized=False)
    assert judge(trial, Adds(Own(tasks=(CLEAR,)))) is None
    failure = smallest(judge(trial, careless), careless)
    assert failure.violations[0].name == "hazard.read-after-write:kept:clear:read"
    path = save_failure(failure, tmp_path, "")
    assert "'clear'" in syncproof("check", path).out
    assert [task.id for task in read_trial(path).graph.tasks] == ["read"]


def test_it_may_have_resources_and_follow_a_task():
    uses = Use("kept", "COPY", ("TRANSFER_READ",)), Use("log", "COPY", ("TRANSFER_WRITE",))
    own = Own((Resource("log", "buffer", 64),), (CLEAR, Task("log", uses, after=("read",))))
    trial = trial_with("persistent", Task("idle"))
    assert [task.id for task in with_own(trial.graph, own).tasks] == ["clear", "read", "log", "idle"]
    assert judge(trial, Adds(own)) is None


@pytest.mark.parametrize(
    ("lifetime", "task", "outcome"),
    [
        ("transient", replace(CLEAR, once=False), None),
        ("persistent", replace(CLEAR, once=False), "wrong"),
        ("persistent", replace(CLEAR, after=("read",)), "wrong"),
        ("imported", CLEAR, "wrong"),
        ("persistent", replace(CLEAR, id="read"), "garbled"),
        ("persistent", replace(CLEAR, after=("nothing",)), "garbled"),
    ],
)
def test_it_may_write_only_what_holds_nothing_yet(lifetime, task, outcome):
    failure = judge(trial_with(lifetime), Adds(Own(tasks=(task,))))
    assert (failure and failure.outcome) == outcome


def test_it_travels_over_the_protocol_and_runs_on_a_device(syncproof):
    ran = syncproof(
        "conform", "--impl", command_for("batching"), "--only=directed/frames/persistent", "--only=device/single"
    )
    assert ran.status == 0 and "4 passed" in ran.out, ran.out
