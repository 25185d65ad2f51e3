"""Right plans that the test device can run."""

from syncproof_fuzz.choices import Choices
from syncproof_fuzz.features import RUNNABLE
from syncproof_fuzz.foreign import FEATURES, foreign_plan
from syncproof_fuzz.generate import problem
from syncproof_fuzz.implementation import Reference
from syncproof_model.documents import TOPOLOGIES, Graph, Plan


def right_plan(choices: Choices) -> tuple[Graph, Plan]:
    """Half are the reference compiler's and half foreign. Each new topology costs a device, so they are built-in."""
    topology = TOPOLOGIES[choices.pick(("single", "same-family", "discrete", "discrete"))]
    if choices.chance(50):
        graph = problem(choices, RUNNABLE & FEATURES, 6, topology).graph
        return graph, foreign_plan(choices, graph, topology)
    made = problem(choices, RUNNABLE, 6, topology)
    return made.graph, Reference().compile(made.graph, topology, made.options)
