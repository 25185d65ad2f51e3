"""A function's blocks in an order in which each follows all that lead to it, with each loop as one unit."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from ..constants import Constants
from ..functions import Function
from .values import Unbounded

Words: TypeAlias = "array[int]"


class Node(NamedTuple):
    label: int
    phis: list[tuple[int, int, dict[int, int]]]
    """Each with its type, its id, and its value by the block before."""
    steps: list[Words]
    exit: Words
    successors: Sequence[int]


class Loop(NamedTuple):
    label: int
    body: "list[Node | Loop]"
    """It starts with the block of that label."""


class Graph(NamedTuple):
    parameters: list[int]
    nodes: dict[int, Node]
    body: list[Node | Loop]


def graph_of(
    function: Function, words: Words, starts: list[int], constants: Constants, matters: Callable[[Words], bool]
) -> Graph:
    nodes, first = {}, 0
    for label, block in function.blocks.items():
        end = bisect_left(starts, block.exit)
        *steps, exit = (words[at : at + (words[at] >> 16)] for at in starts[first : end + 1])
        phis = (words[at : at + (words[at] >> 16)] for at in block.phis)
        nodes[label] = Node(
            label,
            [(phi[1], phi[2], dict(zip(phi[4::2], phi[3::2], strict=True))) for phi in phis],
            list(filter(matters, steps)),
            exit,
            list(dict.fromkeys(constants.successors(block))),
        )
        first = end + 1
    order = _ordered(nodes)
    return Graph(function.parameters, nodes, _nested(order, _loops(order)))


def _ordered(nodes: dict[int, Node]) -> list[Node]:
    """The reverse of the order in which a depth-first search leaves them."""
    first = next(iter(nodes.values()))
    order, seen, stack = [], {first.label}, [(first, iter(first.successors))]
    while stack:
        if (label := next((label for label in stack[-1][1] if label not in seen), None)) is None:
            order.append(stack.pop()[0])
        else:
            seen.add(label)
            stack.append((nodes[label], iter(nodes[label].successors)))
    return order[::-1]


def _loops(order: list[Node]) -> dict[int, set[int]]:
    """The blocks of each loop, by its first."""
    places = {node.label: place for place, node in enumerate(order)}
    before: dict[int, list[int]] = {label: [] for label in places}
    for node in order:
        for label in node.successors:
            before[label].append(node.label)
    loops = {}
    for header, place in places.items():
        if waiting := [label for label in before[header] if places[label] >= place]:
            members = loops[header] = {header}
            while waiting:
                if places[label := waiting.pop()] < place:
                    raise Unbounded  # a loop with two ways in
                if label not in members:
                    members.add(label)
                    waiting += before[label]
    return loops


def _nested(order: list[Node], loops: dict[int, set[int]]) -> list[Node | Loop]:
    body: list[Node | Loop] = []
    taken: set[int] = set()
    for node in order:
        if node.label in taken:
            continue
        if members := loops.pop(node.label, None):
            taken |= members
            body.append(Loop(node.label, _nested([each for each in order if each.label in members], loops)))
        else:
            body.append(node)
    return body
