"""A module's words, and where its instructions and functions start."""

import sys
from array import array
from typing import NamedTuple

from syncproof_model.documents.errors import InvalidInput

from . import opcodes as op

_MAGIC, _HEADER = 0x07230203, 5


class Binary(NamedTuple):
    words: "array[int]"
    declarations: list[int]
    """The position of each instruction before the first function."""
    functions: dict[int, list[int]]
    """The same for each function, by its id."""


def malformed(why: str) -> InvalidInput:
    return InvalidInput(f"the shader is not SPIR-V: {why}")


def split(code: bytes) -> Binary:
    if len(code) % 4 or len(code) < 4 * _HEADER:
        raise malformed("it is cut short")
    words = array("I")
    words.frombytes(code)
    if words[0] != _MAGIC:
        words.byteswap()
    if words[0] != _MAGIC or words[1] >> 16 != 1:
        raise malformed("it has another header")
    binary = Binary(words, [], {})
    starts, called, inside = binary.declarations, set(), False
    position, end = _HEADER, len(words)
    while position < end:
        word = words[position]
        if word < 0x10000:
            raise malformed(f"the instruction at word {position} has no length")
        if op.FUNCTION <= word & 0xFFFF <= op.CALL:
            opcode = word & 0xFFFF
            if inside == (opcode == op.FUNCTION):
                raise malformed(f"the instruction at word {position} is out of place")
            if opcode == op.FUNCTION:
                starts = binary.functions[words[position + 2]] = []
            elif opcode == op.CALL:
                called.add(words[position + 3])
            inside = opcode != op.FUNCTION_END
        starts.append(position)
        position += word >> 16
    if position > end or inside or not called <= binary.functions.keys():
        raise malformed("it is cut short")
    return binary


def text(words: "array[int]") -> tuple[str, int]:
    """The string at the start of `words`, and the number of words that it takes."""
    if sys.byteorder == "big":
        words = words[:]
        words.byteswap()
    string = words.tobytes().partition(b"\0")[0]
    return string.decode(errors="replace"), len(string) // 4 + 1
