"""Resource versions decide the list order."""

import pytest

from syncproof_model.documents import InvalidInput, resolve_graph
from tests.compiler.graphs import buffer, graph, order, planned, task, use
from tests.wording.refusals import raises

RESOURCES = [buffer("data", lifetime="persistent"), buffer("input"), buffer("output")]
LIT = {"id": "lit", "resource": "data", "bytes": [0, 512]}
ROOT = {"id": "root", "resource": "data", "imported": True}
PRODUCER = task("producer", use("write", "data"), produces=["lit"])
CONSUMER = task("consumer", use("read", "data"), consumes=["lit"])
OTHER = task("other", use("write", "data"))


def listed(*tasks, versions=(LIT,)):
    return [own.id for own in resolve_graph(graph(RESOURCES, *tasks, versions=list(versions))).tasks]


def test_a_producer_precedes_its_consumers_wherever_they_are_declared():
    assert order(planned(graph(RESOURCES, CONSUMER, PRODUCER, versions=[LIT]))) == ["producer", "consumer"]


def test_tasks_that_are_in_order_stay():
    assert listed(task("a"), PRODUCER, task("b"), CONSUMER, OTHER) == ["a", "producer", "b", "consumer", "other"]


def test_consumers_precede_other_writers_of_the_range():
    beside = task("beside", use("write", "data", bytes=[512, 512]))
    assert listed(PRODUCER, OTHER, beside, CONSUMER) == ["producer", "beside", "consumer", "other"]


def test_a_writer_may_be_put_before_the_producer():
    assert listed(OTHER, CONSUMER, PRODUCER | {"after": ["other"]}) == ["other", "producer", "consumer"]


def test_consumers_of_an_imported_root_precede_every_writer():
    assert listed(OTHER, CONSUMER | {"consumes": ["root"]}, versions=[ROOT]) == ["consumer", "other"]


def test_what_depends_on_a_moved_task_moves_with_it():
    consumer = task("consumer", use("read", "data"), use("write", "output"), consumes=["lit"])
    assert listed(consumer, task("show", use("read", "output")), PRODUCER) == ["producer", "consumer", "show"]


def test_a_version_wins_over_the_declared_order_of_another_resource():
    consumer = task("consumer", use("read", "data"), use("read", "input"), consumes=["lit"])
    producer = task("producer", use("write", "data"), use("write", "input"), produces=["lit"])
    assert listed(consumer, producer) == ["producer", "consumer"]


@pytest.mark.parametrize(
    ("tasks", "versions", "message"),
    [
        ([CONSUMER], [LIT], "no task produces the version 'lit'"),
        ([PRODUCER, OTHER | {"produces": ["lit"]}], [LIT], "is produced by 'producer' already"),
        ([OTHER | {"produces": ["root"]}], [ROOT], "is imported already"),
        ([CONSUMER], [], "unknown version 'lit'"),
        ([PRODUCER], [LIT, LIT], "duplicate id"),
        ([], [LIT | {"bytes": [1000, 100]}], "out of bounds"),
        ([], [ROOT | {"resource": "input"}], "starts each frame undefined"),
        ([task("t", use("write", "data", bytes=[0, 4]), produces=["lit"])], [LIT], "does not write the whole range"),
        ([PRODUCER, OTHER | {"consumes": ["lit"]}], [LIT], "does not read the whole range"),
        ([CONSUMER, PRODUCER | {"after": ["consumer"]}], [LIT], "cycle of tasks: 'consumer' -> 'producer'"),
        ([PRODUCER, OTHER | {"after": ["producer"]}, CONSUMER | {"after": ["other"]}], [LIT], "cycle"),
    ],
)
def test_versions_that_make_no_sense_are_refused(tasks, versions, message):
    with raises(InvalidInput, match=message):
        listed(*tasks, versions=versions)
