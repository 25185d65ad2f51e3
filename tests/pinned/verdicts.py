"""The fast engine's whole verdicts, with their fixes, on plans and receipts after a few mutations."""

from contextlib import suppress
from functools import cache, partial

from msgspec import convert, json
from msgspec.structs import replace

from benchmarks.fixes import of_the_reference, of_the_second_planner
from benchmarks.workloads import SHAPES, make
from syncproof.compiler import Options, compile_graph
from syncproof.runtime.errors import SchedulerError
from syncproof.runtime.simulation import simulate
from syncproof_conformance.cases import load_cases
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.features import EVERYTHING
from syncproof_fuzz.generate import seeded_problem
from syncproof_fuzz.mutate import mutate, mutate_receipt
from syncproof_model.documents import TOPOLOGIES, Graph, InvalidInput, encode, from_builtins
from syncproof_model.documents.edits import apply_edits
from syncproof_model.fast import broken_rules, check
from syncproof_model.waivers import Waiver, Waivers
from tests.model.test_fixes import crossing
from tests.wording.findings import slips

cases = cache(lambda: sorted(load_cases(), key=lambda case: case.name))


def judged(choices, graph, plan, receipt=None):
    """Sometimes again with waivers. Fixes that were tried must work."""
    try:
        yield (verdict := check(graph, plan, receipt))
    except InvalidInput as error:
        yield str(error)
        return
    found = verdict.violations
    if not receipt and all(each.fix.tried for each in found):
        assert broken_rules(graph, apply_edits(plan, [edit for each in found for edit in each.fix.edits])) == []
    if choices.chance(15):
        waivers = Waivers(Waiver(choices.pick((each.name, each.rule)), "", 1) for each in choices.some(found, 70))
        yield check(graph, plan, receipt, waivers=waivers), waivers.stale()


def mutated(source, seed):
    choices, (graph, plan) = Seeded(seed), source(seed)
    for _ in choices.repeat(1, 4, 35):
        plan = mutate(choices, graph, plan)[1]
    return judged(choices, graph, plan)


def slipped(source, seed):
    choices, (graph, plan) = Seeded(seed), source(seed)
    if plan.repeat and plan.repeat.packets and choices.chance(50):
        packets = choices.pick(list(slips(graph, plan.repeat.packets)))
        return judged(choices, graph, replace(plan, repeat=replace(plan.repeat, packets=packets)))
    return judged(choices, graph, replace(plan, packets=choices.pick([*slips(graph, plan.packets), plan.packets])))


def stripped(source, seed):
    """Without many of its barriers and waits, as a plan is while its compiler is being written."""
    choices, (graph, plan) = Seeded(seed), source(seed)
    barriers, waits = choices.pick((0, 50, 100)), choices.pick((0, 50, 100))

    def bare(packet):
        commands = tuple(each for each in packet.commands if each.task or choices.chance(barriers))
        signal = packet.signal if waits else None
        return replace(packet, commands=commands, waits=tuple(choices.some(packet.waits, waits)), signal=signal)

    return judged(choices, graph, replace(plan, packets=tuple(map(bare, plan.packets))))


def misreported(source, seed):
    choices, (graph, plan) = Seeded(seed), source(seed)
    receipt = simulate(
        graph, plan, choices.some(range(12), 10), frames=choices.pick((1, 3, 5)), retry=choices.chance(50)
    )
    for _ in choices.repeat(1, 3, 25):
        receipt = mutate_receipt(choices, graph, plan, receipt)[1]
    return judged(choices, graph, plan, receipt)


def places(value, field=""):
    """Each part of a document, as its container, its key there, and the field that it is in."""
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        name = key if isinstance(key, str) else f"{field}[]"
        yield value, key, name
        yield from places(value[key], name)


def miswritten(choices, document):
    """With some part left out, a number changed, or a part copied from another of the same field."""
    tree = json.decode(encode(document))
    every = list(places(tree))
    field = choices.pick(sorted({name for *_, name in every} - {"format"}))
    alike = [(container, key) for container, key, name in every if name == field]
    for _ in choices.repeat(1, 8, 30):
        (container, key), (other, its_key) = choices.pick(alike), choices.pick(alike)
        with suppress(LookupError):
            value = container[key]
            if isinstance(value, int) and choices.chance(60):
                container[key] = not value if isinstance(value, bool) else max(value + choices.pick((-1, 1, 4)), 0)
            elif choices.chance(40):
                del container[key]
            elif isinstance(container, list) and choices.chance(50):
                container.insert(key, other.pop(its_key) if choices.chance(50) else other[its_key])
            else:
                container[key] = other[its_key]
    return from_builtins(tree, type(document))


def garbled(source, seed):
    """Any part of the plan, of its graph or of a receipt may be the one that is wrong."""
    choices, (graph, plan) = Seeded(seed), source(seed)
    documents, which = [graph, plan, None], choices.pick((0, 1, 1, 2))
    with suppress(SchedulerError, InvalidInput):
        if which == 2:
            documents[2] = simulate(graph, plan, choices.some(range(8), 20), choices.pick((1, 3)), retry=False)
        documents[which] = miswritten(choices, documents[which])
    return judged(choices, *documents)


def large(seed):
    """So that the search for fixes runs out of its budget."""
    choices = Seeded(seed)
    graph = from_builtins(make(choices.pick(list(SHAPES)), choices.pick((100, 250, 500)), seed), Graph)
    return stripped(lambda _: (graph, compile_graph(graph, TOPOLOGIES["discrete"])), seed)


def of_a_case(seed):
    case = cases()[seed % len(cases())]
    return case.graph, case.plan


def of_a_workload(seed):
    choices = Seeded(seed)
    graph = from_builtins(make(choices.pick(list(SHAPES)), 24, seed), Graph)
    options = Options(in_flight=choices.pick((None, None, 2)), alias=choices.chance(30))
    return graph, compile_graph(graph, TOPOLOGIES["discrete"], options)


def of_few_tasks(seed):
    made = seeded_problem(seed, EVERYTHING, 4)
    return made.graph, compile_graph(made.graph, made.topology, convert(made.options, Options))


SOURCES = {"few": of_few_tasks, "reference": of_the_reference, "foreign": of_the_second_planner, "case": of_a_case}
KINDS = {
    **{f"{how.__name__}-{name}": partial(how, SOURCES[name]) for name in SOURCES for how in (mutated, slipped)},
    **{f"stripped-{name}": partial(stripped, SOURCES[name]) for name in ("few", "foreign", "case")},
    **{f"misreported-{name}": partial(misreported, SOURCES[name]) for name in ("reference", "foreign")},
    **{f"garbled-{name}": partial(garbled, SOURCES[name]) for name in ("few", "reference", "case")},
    "large": large,
    "mutated-workload": partial(mutated, of_a_workload),
    "crossing": lambda seed: judged(Seeded(seed), *crossing(3 + seed % 8, seed)),
}
