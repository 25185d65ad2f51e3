"""The trace and the whole verdict of each scene of `tests/recordings`, and of generated programs.

A scene's seed 0 is its right stream and 1 its wrong one. A higher seed makes a small change to one of them.
"""

from copy import deepcopy
from functools import cache, partial

from msgspec import Struct

from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.streams.generate import right_program
from syncproof_fuzz.streams.mutations import mutated
from syncproof_model.documents import InvalidInput
from syncproof_model.recordings import check_calls
from syncproof_model.trace import ops
from tests.recordings.touches import trace_of
from tests.wording.findings import scenes

NOT_FOR_ENGINES = ("step", "about", "context", "number", "stages", "reads", "writes")
LINKS = ops.Open | ops.Mark | ops.Queue | ops.Table


def spelt(trace):
    """Operations that are named again, and queues and tables, get a number."""
    numbers = {}

    def plain(value):
        if isinstance(value, LINKS):
            if value in numbers:
                return numbers[value]
            numbers[value] = len(numbers)
        if isinstance(value, ops.Scope):
            return sorted(value.stages), sorted(value.kinds)
        if isinstance(value, Struct):
            given = (field for field in value.__struct_fields__ if field not in NOT_FOR_ENGINES)
            return type(value).__name__, {field: plain(part) for field in given if (part := getattr(value, field))}
        if isinstance(value, int):
            return int(value)
        if isinstance(value, frozenset):
            return sorted(value)
        return list(map(plain, value)) if isinstance(value, tuple | list) else value

    return map(plain, trace)


def judged(lines):
    try:
        yield check_calls(lines)
    except InvalidInput as error:
        yield error.place, error.cause.partition("(")[0]  # the rest is in Python's words
    else:
        yield from spelt(trace_of(lines)[0])


def fields(value):
    """Each place within a call's arguments, as its container and its key."""
    for key in value if isinstance(value, dict) else range(min(len(value), 4)) if isinstance(value, list) else ():
        if key not in ("sType", "pCode", "commandBuffer", "device") and value[key] is not None:
            yield value, key
            yield from fields(value[key])


def another(choices, value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return choices.pick((0, 1, 2, value + 1, abs(value - 1), value * 2, value // 2, 2**32 - 1, 2**64 - 1))
    if isinstance(value, str) and value.startswith("0x"):
        return f"0x{choices.pick((0, int(value, 16) ^ 1 << choices.below(8))):0{len(value) - 2}x}"
    return choices.pick((None, value[1:], value[::-1], value * 2)) if isinstance(value, list) else None


def changed(choices, lines):
    """With weaker synchronization, a call lost, repeated or moved, or another value for an argument."""
    if choices.chance(25):
        return mutated(choices, lines)[1]
    lines, position = list(lines), max(choices.between(1, len(lines) - 1) for _ in range(2))
    lines[position] = line = deepcopy(lines[position])
    if (places := list(fields(line.get("function", {}).get("args")))) and choices.chance(65):
        container, key = choices.pick(places)
        container[key] = another(choices, container[key])
        return lines
    del lines[position]
    for _ in range(choices.below(3)):
        lines.insert(max(1, position + choices.between(-2, 2)), line)
    return lines


def varied(stream, seed):
    choices, lines = Seeded(seed), stream(seed % 2 == 1)
    for _ in choices.repeat(1, 2, 25) if seed > 1 else ():
        lines = changed(choices, lines)
    return judged(lines)


def generated(seed):
    choices = Seeded(seed)
    lines = right_program(choices, 4).lines
    for _ in choices.repeat(1, 3, 50):
        lines = mutated(choices, lines)[1]
    return judged(lines)


KINDS = {"generated": generated, **{name: partial(varied, cache(stream)) for name, stream in scenes().items()}}
