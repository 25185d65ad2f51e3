"""The directed tests find the kinds of fault that real compilers have had, whatever the seed."""

import pytest
from msgspec.structs import replace

from syncproof_conformance.suite.catalogue import all_tests, select
from syncproof_fuzz.features import CONTRACT
from syncproof_fuzz.implementation import Reference, Refused
from syncproof_fuzz.targets import judge
from syncproof_model.documents import Placement

FEATURES = replace(CONTRACT, aliasing=True, frames=True)


def users(graph, resource):
    return [n for n, task in enumerate(graph.tasks) if any(use.resource == resource.id for use in task.uses)]


def sharing(graph, topology, options, pick):
    """A plan without aliasing, in which the pair that `pick` accepts shares memory all the same."""
    plan = Reference().compile(graph, topology, options | {"alias": False})
    used = [resource for resource in graph.resources if users(graph, resource)]
    for old, new in ((old, new) for old in used for new in used if options.get("alias")):
        if new.lifetime == "transient" and users(graph, old)[-1] < users(graph, new)[0] and pick(old, new):
            return replace(plan, memory=tuple(Placement(each.id, 0, 0, 1 << 20) for each in (old, new)))
    return plan


def persistent_ends_early(graph, topology, options):
    last = len(graph.tasks) - 1
    return sharing(
        graph, topology, options, lambda old, new: old.lifetime == "persistent" and users(graph, new) == [last]
    )


def buffer_gets_no_barrier(graph, topology, options):
    return sharing(graph, topology, options, lambda old, new: old.lifetime == "transient" and new.kind == "buffer")


def image_starts_from_no_stage(graph, topology, options):
    return sharing(graph, topology, options, lambda old, new: old.lifetime == "transient" and new.kind == "image")


def frames_do_not_wait(graph, topology, options):
    plan = Reference().compile(graph, topology, options)
    if not plan.repeat or any(resource.lifetime != "transient" for resource in graph.resources):
        return plan
    alone = Reference().compile(graph, topology, {})
    return replace(alone, repeat=replace(plan.repeat, packets=None))


def persistent_depth_aborts(graph, topology, options):
    if any(each.lifetime == "persistent" and (each.format or "").startswith("D") for each in graph.resources):
        raise RuntimeError("a colour value for a depth image")
    return Reference().compile(graph, topology, options)


def shared_read_is_refused(graph, topology, options):
    queues = {task.queue for task in graph.tasks[:-1] if task.queue and "READ" in str(task.uses)}
    if len(queues) > 1 and "WRITE" in str(graph.tasks[-1].uses):
        raise Refused("two queues use one resource")
    return Reference().compile(graph, topology, options)


def lone_task_is_dropped(graph, topology, options):
    busy = {task.queue or "gfx0" for task in graph.tasks if task.uses}
    kept = tuple(task for task in graph.tasks if task.uses or (task.queue or "gfx0") in busy)
    return Reference().compile(replace(graph, tasks=kept), topology, options)


def two_readers_trip_it(graph, topology, options):
    if ["WRITE" in str(task.uses) for task in graph.tasks] == [False, False, True]:
        raise RuntimeError("batch 0 is empty")
    return Reference().compile(graph, topology, options)


class Outside(Reference):
    features = FEATURES

    def __init__(self, compile):
        self.compile = compile


def first_failure(implementation):
    for test in select(all_tests(0, 1, is_reference=False), ["directed"]):
        for trial in test.trials(implementation.features):
            if judge(trial, implementation):
                return test.name
    return None


@pytest.mark.parametrize(
    ("fault", "part"),
    [
        (persistent_ends_early, "aliasing/persistent"),
        (buffer_gets_no_barrier, "aliasing/transient/buffer-to-buffer"),
        (image_starts_from_no_stage, "aliasing/transient/buffer-to-color"),
        (frames_do_not_wait, "frames/transient"),
        (persistent_depth_aborts, "frames/persistent/depth"),
        (shared_read_is_refused, "readers"),
        (lone_task_is_dropped, "no-uses"),
        (two_readers_trip_it, "readers/persistent"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_planted_fault_is_found(fault, part):
    assert first_failure(Outside(fault)).startswith(f"directed/{part}")


def test_no_seed_changes_them():
    trials = (
        [list(test.trials(FEATURES)) for test in select(all_tests(seed, 1, is_reference=False), ["directed"])]
        for seed in (0, 1)
    )
    first, second = trials
    assert first == second and all(first)


def test_the_reference_passes(syncproof):
    ran = syncproof("conform", "--only", "directed", "--json")
    assert ran.status == 0 and ran.report["counts"]["unsupported"] == 0
