"""Small changes to plans and receipts. Most make a right one wrong; some are known to, and some are known not to."""

from syncproof_model.documents import Graph, Plan, Receipt

from ..choices import Choices
from ..trees import D
from . import barriers, harmless, packets, receipts
from .base import Mutation, Subject

MUTATIONS: dict[str, Mutation[Plan]] = barriers.MUTATIONS | packets.MUTATIONS | harmless.MUTATIONS
RECEIPT_MUTATIONS: dict[str, Mutation[Receipt]] = receipts.MUTATIONS
__all__ = ["MUTATIONS", "RECEIPT_MUTATIONS", "Subject", "mutate", "mutate_receipt"]


def mutate(choices: Choices, graph: Graph, plan: Plan) -> tuple[str, Plan]:
    """One change to `plan`, with its name. The result can always be read, though it may not be valid Vulkan."""
    return _any_of(MUTATIONS, Subject(choices, graph, plan, plan))


def mutate_receipt(choices: Choices, graph: Graph, plan: Plan, receipt: Receipt) -> tuple[str, Receipt]:
    return _any_of(RECEIPT_MUTATIONS, Subject(choices, graph, plan, receipt))


def _any_of(mutations: dict[str, Mutation[D]], subject: Subject[D]) -> tuple[str, D]:
    names = list(mutations)
    start = subject.choices.below(len(names))
    for name in [*(subject.choices.pick(names) for _ in range(3)), *names[start:], *names[:start]]:
        if (changed := mutations[name].applied_to(subject)) != subject.document:
            return name, changed
    return "nothing", subject.document
