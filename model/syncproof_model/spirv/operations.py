"""The operations on integers and booleans that are folded."""

import operator
from collections.abc import Callable
from typing import NamedTuple

from . import opcodes as op


class Operation(NamedTuple):
    apply: Callable[..., int]
    signed: bool = False
    """Whether it takes its operands as signed."""


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)


_ORDERS = (operator.gt, operator.ge, operator.lt, operator.le)
OPERATIONS = {
    113: Operation(operator.pos),
    114: Operation(operator.pos, signed=True),
    126: Operation(operator.neg),
    128: Operation(operator.add),
    130: Operation(operator.sub),
    132: Operation(operator.mul),
    134: Operation(operator.floordiv),
    135: Operation(_quotient, signed=True),
    137: Operation(operator.mod),
    138: Operation(lambda left, right: left - right * _quotient(left, right), signed=True),
    139: Operation(operator.mod, signed=True),
    **dict.fromkeys((164, 170), Operation(operator.eq)),
    **dict.fromkeys((165, 171), Operation(operator.ne)),
    **dict.fromkeys((op.LOGICAL_OR, 197), Operation(operator.or_)),
    **dict.fromkeys((op.LOGICAL_AND, 199), Operation(operator.and_)),
    168: Operation(operator.not_),
    **{172 + 2 * n + signed: Operation(order, signed) for n, order in enumerate(_ORDERS) for signed in (False, True)},
    194: Operation(operator.rshift),
    195: Operation(operator.rshift, signed=True),
    196: Operation(lambda value, places: value << min(places, 64)),
    198: Operation(operator.xor),
    200: Operation(operator.invert),
}
