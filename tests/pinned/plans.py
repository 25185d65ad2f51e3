"""All that the compiler says about a graph."""

from functools import partial

import msgspec
from msgspec.structs import replace

from benchmarks.workloads import SHAPES, make
from syncproof.compiler import Options, analyse, compile_in_detail, measure
from syncproof.compiler.feedback import TimingHistory
from syncproof_fuzz import foreign
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.features import EVERYTHING
from syncproof_fuzz.generate import seeded_problem
from syncproof_fuzz.generate.options import options
from syncproof_fuzz.generate.topologies import topology
from syncproof_model.documents import TOPOLOGIES, Graph, InvalidInput, from_builtins
from syncproof_model.fast import broken_rules
from tests.compiler.test_generated import bindless
from tests.compiler.test_wide_uses import wide_and_narrow


def compiled(graph, queues, chosen, *, reports=False):
    try:
        made = compile_in_detail(graph, queues, msgspec.convert(chosen, Options))
    except InvalidInput as error:
        yield str(error)
        return
    assert broken_rules(graph, made.plan) == []
    yield from (made.plan, made.end_states, measure(graph, made.plan))
    if reports:
        yield from (analyse(graph).dependencies, made.reduced, list(routes(made)))
        for task in graph.tasks:
            yield {queue: (score, score.total) for queue, score in made.scores(task.id).items()}


def routes(made):
    """What timing feedback chooses as durations come in."""
    choices, tasks = Seeded(len(made.plan.packets)), [t.id for t in made.graph.tasks if t.hints and t.hints.timing]
    history = TimingHistory(*choices.pick([(), (1,), (0, 0.25)]))
    for frame in range(90 * bool(tasks)):
        yield (chosen := history.routes(made, frame))
        for task, queue in chosen.items():
            history.record(task, queue, choices.between(1, 3) + 2 * (len(queue) + frame // 40) % 3, frame)


def generated(most_tasks, seed):
    problem = seeded_problem(seed, EVERYTHING, most_tasks)
    return compiled(problem.graph, problem.topology, problem.options, reports=most_tasks < 10)


def with_any_options(graph, choices):
    """These may well be refused."""
    queues = choices.pick([*TOPOLOGIES.values(), topology(choices, EVERYTHING)])
    chosen = options(choices, EVERYTHING, graph, queues, aliased=choices.chance(30))
    return compiled(graph, queues, chosen | {"explicit_submit": choices.chance(10), "memory": None})


def misplaced(seed):
    return with_any_options(seeded_problem(seed, EVERYTHING, 8).graph, Seeded(seed))


def workload(seed):
    choices = Seeded(seed)
    document = make(choices.pick(list(SHAPES)), choices.pick((30, 30, 60, 150)), seed)
    return with_any_options(from_builtins(document, Graph), choices)


def wide(seed):
    graph = wide_and_narrow(seed, **({"merge": True} if seed % 2 else {}))
    return with_any_options(replace(graph, tasks=graph.tasks[seed % 3 * 50 :]), Seeded(seed))


def pooled(seed):
    choices = Seeded(seed)
    more = choices.pick([{}, {"final": {"layout": "GENERAL", "family": 0}}, {"sharing": "concurrent"}])
    return with_any_options(bindless(choices.between(4, 70), initial={"layout": "GENERAL"}, **more), choices)


def measured(seed):
    problem = seeded_problem(seed, foreign.FEATURES, 8)
    yield measure(problem.graph, foreign.foreign_plan(Seeded(seed), problem.graph, problem.topology))


KINDS = {
    "small": partial(generated, 8),
    "large": partial(generated, 30),
    **{each.__name__: each for each in (misplaced, workload, wide, pooled, measured)},
}
