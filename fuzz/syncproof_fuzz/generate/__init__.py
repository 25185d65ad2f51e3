"""Valid graphs, with a topology that can run them and options to compile them with.

A graph has few resources and many uses of each, so that nearly every pair of tasks can go wrong. Each graph first
draws a style: which features it has at all, and how often. A corner that needs three rare things at once is then
common in some graphs, where independent draws would make it rare in all.
"""

from typing import Any

import msgspec

from syncproof_model.documents import Document, Graph, Topology

from ..choices import Choices, Seeded
from ..features import EVERYTHING, Features
from .extensions import extend
from .options import options
from .resources import resources
from .style import style
from .tasks import tasks
from .topologies import topology as any_topology

MOST_TASKS = 16


class Problem(Document, frozen=True):
    """All that a compiler is given."""

    graph: Graph
    topology: Topology
    options: dict[str, Any] = msgspec.field(default_factory=dict)
    """Fields of the reference compiler's `Options`, as JSON. With the default features there are none."""


def problem(
    choices: Choices, features: Features = EVERYTHING, most_tasks: int = MOST_TASKS, topology: Topology | None = None
) -> Problem:
    topology = topology or any_topology(choices, features)
    aliased = features.aliasing and choices.chance(25)
    chosen_style = style(choices, features, aliased=aliased)
    declared = resources(choices, chosen_style, topology)
    graph = Graph(declared, tasks(choices, chosen_style, declared, topology, most_tasks))
    extended = extend(choices, features, graph, topology)
    # An extension may bring an exclusive resource, a layout or a use of its own.
    is_wide = features.exclusive_sharing and features.import_layouts and features.repeated_uses
    is_narrow = not is_wide or bool(features.declined_uses)
    graph = graph if is_narrow and not features.allows(extended, topology) else extended
    return Problem(graph, topology, options(choices, features, graph, topology, aliased=aliased))


def seeded_problem(
    seed: int, features: Features = EVERYTHING, most_tasks: int = MOST_TASKS, topology: Topology | None = None
) -> Problem:
    return problem(Seeded(seed), features, most_tasks, topology)
