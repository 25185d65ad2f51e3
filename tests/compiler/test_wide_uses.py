"""Uses that cover many pieces of a resource get the same order as any others, from few edges."""

import random

import pytest

from syncproof.compiler import analyse
from syncproof.compiler.dependencies import find_dependencies, find_uses
from syncproof_model.documents import resolve_graph
from syncproof_model.documents.ranges import common_spans
from tests.compiler.graphs import buffer, entries, graph, planned, task, use


def wide_and_narrow(seed, **hints):
    """Uses of one buffer that is cut into hundreds of pieces: small writes among wide reads and wide twins."""
    rng = random.Random(seed)
    tasks = []
    for number in range(260):
        first = rng.randrange(600)
        how, more = rng.choice([("read", {})] * 5 + [("update", {"concurrent": True})])
        part = rng.choice([[0, 2400], [0, 2400], [first * 4, None]])
        if number < 150 or rng.random() < 0.2:
            how, more, part = "write", {}, [first * 4, 4]
        wishes = {"merge": rng.random() < 0.8} if hints else {}
        tasks.append(task(f"t{number}", use(how, "pool", bytes=part, **more), hints=wishes))
    return graph([buffer("pool", 2400)], *tasks)


@pytest.mark.parametrize("seed", range(3))
def test_empty_nodes_give_exactly_the_order_of_the_hazards(seed):
    document = resolve_graph(wide_and_narrow(seed))
    paths, ancestors, reduced = analyse(document).paths, [], []
    for (later,) in document.uses:
        conflicts = {
            index
            for index, (earlier,) in enumerate(document.uses[: len(ancestors)])
            if common_spans(earlier.spans, later.spans)
            and (earlier.mode.writes or later.mode.writes)
            and not (earlier.mode.concurrent and later.mode.concurrent)
        }
        implied = set().union(*(ancestors[index] for index in conflicts))
        ancestors.append(conflicts | implied)
        reduced.append(sorted(conflicts - implied))
    assert paths.direct == reduced
    assert all(set(paths.declared(index)) <= before for index, before in enumerate(ancestors))


@pytest.mark.parametrize("options", [{}, {"alias": True}, {"in_flight": 2}], ids=str)
@pytest.mark.parametrize("merge", [False, True])
def test_wide_uses_over_many_pieces_are_right(merge, options):
    assert entries(planned(wide_and_narrow(1, **({"merge": True} if merge else {})), **options))


def test_many_writers_then_many_readers_take_few_edges_and_entries():
    count = 2000
    writers = [task(f"w{n}", use("write", "pool", bytes=[n * 4, 4])) for n in range(count)]
    readers = [task(f"r{n}", use("read", "pool")) for n in range(count)]
    document = graph([buffer("pool", count * 4)], *writers, *readers)
    assert len(entries(planned(document, "single"))) == 1
    assert len(analyse(document).predecessors("r7")) == count


def test_wide_reads_between_small_writes_take_edges_in_proportion():
    def edges(count):
        tasks = []
        for n in range(count):
            tasks += task(f"w{n}", use("write", "pool", bytes=[n * 4, 4])), task(f"r{n}", use("read", "pool"))
        resolved = resolve_graph(graph([buffer("pool", count * 4)], *tasks))
        return sum(map(len, find_dependencies(resolved, find_uses(resolved, "fewest")).predecessors))

    assert edges(400) < 7 * edges(100)
