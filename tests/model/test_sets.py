"""A set that many tasks read is a table to the checker and a pool to the compiler. Neither may change a result."""

import pytest
from msgspec.structs import replace

from syncproof.compiler import Options, compile_graph
from syncproof.compiler.optimizations import pools
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.mutate import mutate
from syncproof_model.documents import TOPOLOGIES, Final, Graph, Initial, InvalidInput, Task
from syncproof_model.documents.graph import ResourceSet
from syncproof_model.fast import broken_rules
from syncproof_model.fast.tables import Watch
from syncproof_model.plans import lowering
from tests.model.plans import COPY_IN, COPY_OUT, LOAD, STORE, buffer, image, use

SAMPLE, TEST = "COMPUTE_SHADER/SHADER_SAMPLED_READ", "LATE_FRAGMENT_TESTS/DEPTH_STENCIL_ATTACHMENT_READ"


def family_of_resources(choices, prefix):
    """A few that are alike, each with how a set may read it."""
    kind = choices.pick(("buffer", "image", "image", "depth"))
    lifetime = choices.pick(("imported", "imported", "persistent", "double_buffered", "transient"))
    more = {"lifetime": lifetime, "sharing": choices.pick(("exclusive", "concurrent"))}
    layout = None if kind == "buffer" else choices.pick(("GENERAL", "TRANSFER_DST_OPTIMAL"))
    if lifetime == "imported":
        more |= {"initial": Initial(layout), "final": choices.pick((None, None, Final(layout, 0)))}
    for name in (f"{prefix}{n}" for n in range(choices.between(1, 3))):
        if kind == "buffer":
            yield buffer(name, **more), (LOAD, COPY_OUT)
        elif kind == "image":
            yield image(name, mips=2, **more), (SAMPLE, COPY_OUT)
        else:
            yield image(name, "D32_SFLOAT", **more), (SAMPLE, TEST)


def some_part(choices, resource):
    parts = {"bytes": (256, 256)} if resource.size else {"mips": (resource.mips - 1, 1)}
    return parts if choices.chance(20) else {}


def graph_with_sets(choices):
    made = [each for prefix in "abc" for each in family_of_resources(choices, prefix)]
    sets = []
    for name in "st":
        way = choices.below(2)
        members = [use(each.id, ways[way], **some_part(choices, each)) for each, ways in choices.some(made, 70)]
        sets.append(ResourceSet(name, tuple(members)))
    tasks = [Task(f"fill {each.id}", (use(each.id, COPY_IN),)) for each, _ in made if each.lifetime != "imported"]
    for number in range(choices.between(3, 9)):
        if choices.chance(70):
            tasks.append(Task(f"read {number}", sets=(choices.pick("sst"),), cost=9))
        else:
            target = choices.pick(made)[0]
            how = choices.pick((COPY_IN, STORE)) if target.size else COPY_IN
            tasks.append(Task(f"write {number}", (use(target.id, how, **some_part(choices, target)),)))
    return Graph(tuple(each for each, _ in made), tuple(tasks), sets=tuple(sets))


def spelt_out(graph):
    uses = {each.id: each.uses for each in graph.sets}
    tasks = (replace(task, uses=uses[task.sets[0]], sets=()) if task.sets else task for task in graph.tasks)
    return replace(graph, tasks=tuple(tasks), sets=())


def is_right(graph, plan):
    try:
        return not broken_rules(graph, plan)
    except InvalidInput:
        return None


@pytest.mark.parametrize("batch", range(8))
def test_a_set_means_its_uses(batch, monkeypatch):
    monkeypatch.setattr(pools, "SMALLEST_POOL", 2)
    monkeypatch.setattr(lowering, "_SMALLEST_TABLE", 2)
    verdicts = []
    for seed in range(25 * batch, 25 * batch + 25):
        choices = Seeded(seed)
        plain = spelt_out(graph := graph_with_sets(choices))
        options = Options(in_flight=choices.pick((None, 2)), alias=choices.chance(30))
        plan = compile_graph(graph, TOPOLOGIES[choices.pick(("discrete", "single"))], options)
        assert broken_rules(graph, plan) == broken_rules(plain, plan) == [], seed
        for _ in range(8):
            mutant = mutate(choices, graph, plan)[1]
            verdicts.append(is_right(graph, mutant))
            assert verdicts[-1] == is_right(plain, mutant), seed
    assert verdicts.count(False) > 40 and verdicts.count(True) > 10


def test_a_member_that_nothing_changes_is_checked_for_the_first_reader_only(monkeypatch):
    settled, settle = [], Watch.settle
    monkeypatch.setattr(Watch, "settle", lambda self, *rest: (settled.append(rest[0]), settle(self, *rest)))
    members = [buffer(f"b{n}", lifetime="imported") for n in range(20)]
    table = ResourceSet("table", tuple(use(each.id, LOAD) for each in members))
    graph = Graph(tuple(members), tuple(Task(f"t{n}", sets=("table",)) for n in range(5)), sets=(table,))
    assert broken_rules(graph, compile_graph(graph, TOPOLOGIES["single"])) == []
    assert len(settled) == len(members)
