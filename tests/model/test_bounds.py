"""Large or badly wrong plans."""

from importlib import import_module

import pytest
from msgspec.structs import replace

from syncproof_model import fast
from syncproof_model.documents import InvalidInput, ResourceSet, Task, resolve_graph
from tests.model.plans import SAMPLE, STORE, buffer, graph, image, on_one_queue, packet, plan, use


def test_a_plan_with_thousands_of_faults_is_not_searched_to_its_end(monkeypatch):
    monkeypatch.setattr(import_module("syncproof_model.fast.search"), "_MOST_FINDINGS", 20)
    tasks = {f"t{n}": use("b", STORE) for n in range(100)}
    verdict = fast.check(graph([buffer("b")], **tasks), on_one_queue(*tasks))
    assert 10 < len(verdict.violations) < 30 and "the search stopped" in verdict.violations[-1].message


def with_table(*tasks):
    names = [f"i{n}" for n in range(20)]
    table = ResourceSet("table", tuple(use(name, SAMPLE, layout="READ_ONLY_OPTIMAL") for name in names))
    return replace(graph(map(image, names)), sets=(table,), tasks=tasks)


def test_every_task_of_a_set_is_held_to_its_layouts():
    clashing = Task("second", (use("i7", STORE, layout="GENERAL"),), sets=("table",))
    with pytest.raises(InvalidInput, match="one use of 'i7' needs"):
        resolve_graph(with_table(Task("first", (), sets=("table",)), clashing))


def test_every_task_of_a_set_needs_a_queue_for_its_stages():
    document = with_table(*(Task(name, (), sets=("table",)) for name in ("first", "second")))
    verdict = fast.check(document, plan(packet("gfx0", "first"), packet("comp0", "second")))
    assert [v.tasks for v in verdict.violations if v.rule == "queue.capability"] == [("second",)]
