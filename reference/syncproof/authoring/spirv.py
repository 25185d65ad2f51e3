"""What a compiled shader does with its head, so that it can be held to what the head declares.

Each check follows direct uses only. It may miss one that goes through a local variable, and never invents one.
"""

import struct
from collections.abc import Iterator

from syncproof.authoring.access import NOTHING, Access
from syncproof_model.documents import InvalidInput

PUSH_BLOCK = "sp_Push"

# Opcodes, a decoration and two storage classes, with their numbers in the SPIR-V specification.
_NAME, _TYPE_STRUCT, _TYPE_POINTER, _CONSTANT, _VARIABLE, _MEMBER_DECORATE = 5, 30, 32, 43, 59, 72
_NON_WRITABLE, _UNIFORM_CONSTANT, _PHYSICAL_STORAGE_BUFFER = 24, 0, 5349
_ENTRY_POINT = 15
_EXECUTION_MODELS = {
    "vert": 0,
    "frag": 4,
    "comp": 5,
    "rgen": 5313,
    "rint": 5314,
    "rahit": 5315,
    "rchit": 5316,
    "rmiss": 5317,
}
_ACCESS_CHAINS = {65, 66}
_YIELD_A_POINTER = {55, 57, 61, 81, 120, 124, 169, 245}  # parameters, calls, loads, extracts, casts, selects and phis
_LOAD, _PASS_ON = 61, {60, 81, 83, 113, *_ACCESS_CHAINS}  # texel pointers, extracts, copies and conversions
_ATOMICS = dict.fromkeys(range(229, 243), 2)
_WRITTEN_OPERAND = {62: 0, 99: 0, 228: 0, **_ATOMICS}  # stores and image writes
_READ_OPERAND = {98: 2, 227: 2, **_ATOMICS}  # image reads and atomic loads


def has_entry_point(spirv: bytes, stage: str) -> bool:
    """Whether it has a `main` for this stage, as glslang names it. A driver may crash on a module that has not."""
    wanted = _ENTRY_POINT, _EXECUTION_MODELS.get(stage), "main"
    return any((opcode, *operands[:1], _text(operands[2:])) == wanted for opcode, operands in _instructions(spirv))


def accesses_by_member(spirv: bytes) -> dict[int, Access]:
    """For each member of the head that the shader names, by position: whether it reads or writes what that leads to."""
    accesses: dict[int, Access] = {}
    push, tables, constants = _globals(spirv)
    origins: dict[int, int] = {}  # the member from which each value derives
    handles: set[int] = set()  # values that were loaded already: one more load would read the resource itself
    for opcode, operands in _instructions(spirv):
        if opcode in _ACCESS_CHAINS and operands[2] in push and len(operands) > 4:
            origins[operands[1]] = constants[operands[4]]
            accesses.setdefault(origins[operands[1]], NOTHING)
        elif opcode in _ACCESS_CHAINS and operands[2] in tables and operands[3] in origins:
            origins[operands[1]] = origins[operands[3]]
        elif opcode == _LOAD and operands[2] in handles:
            accesses[origins[operands[2]]] |= Access.READ
        elif (opcode == _LOAD or opcode in _PASS_ON) and operands[2] in origins:
            origins[operands[1]] = origins[operands[2]]
            handles.update([operands[1]] if opcode == _LOAD or operands[2] in handles else [])
        for mode, positions in ((Access.READ, _READ_OPERAND), (Access.WRITE, _WRITTEN_OPERAND)):
            if opcode in positions and (target := operands[positions[opcode]]) in origins:
                accesses[origins[target]] |= mode
    return accesses


def _globals(spirv: bytes) -> tuple[set[int], set[int], dict[int, int]]:
    """The head's block with its pointer type and variable; the descriptor tables; and the constants' values."""
    push: set[int] = set()
    tables, constants = set(), {}
    for opcode, operands in _instructions(spirv):
        if (opcode == _NAME and _text(operands[1:]) == PUSH_BLOCK) or (opcode == _TYPE_POINTER and operands[2] in push):
            push.add(operands[0])
        elif opcode == _VARIABLE and operands[0] in push:
            push.add(operands[1])
        elif opcode == _VARIABLE and operands[2] == _UNIFORM_CONSTANT:
            tables.add(operands[1])
        elif opcode == _CONSTANT:
            constants[operands[1]] = operands[2]
    return push, tables, constants


def written_read_only_block(spirv: bytes) -> str | None:
    """The name of a `readonly` buffer reference that the shader writes through. glslang lets that pass."""
    names: dict[int, str] = {}
    blocks: dict[int, int] = {}  # for each read-only block, pointer type and pointer into one: the block
    for opcode, operands in _instructions(spirv):
        if opcode == _NAME:
            names[operands[0]] = _text(operands[1:])
        elif opcode == _MEMBER_DECORATE and operands[2] == _NON_WRITABLE:
            blocks[operands[0]] = operands[0]
        elif opcode == _TYPE_STRUCT and len(operands) > 2:
            blocks.pop(operands[0], None)  # its other members may be writable
        elif opcode == _TYPE_POINTER and operands[1] == _PHYSICAL_STORAGE_BUFFER:
            blocks.update({operands[0]: operands[2]} if blocks.get(operands[2]) == operands[2] else {})
        elif opcode in _YIELD_A_POINTER and operands[0] in blocks:
            blocks[operands[1]] = blocks[operands[0]]
        elif opcode in _ACCESS_CHAINS and operands[2] in blocks:
            blocks[operands[1]] = blocks[operands[2]]
        elif opcode in _WRITTEN_OPERAND and (pointer := operands[_WRITTEN_OPERAND[opcode]]) in blocks:
            return names[blocks[pointer]]
    return None


def _instructions(spirv: bytes) -> Iterator[tuple[int, tuple[int, ...]]]:
    words, position = struct.unpack_from(f"<{len(spirv) // 4}I", spirv), 5
    while position < len(words):
        length, opcode = divmod(words[position], 1 << 16)
        if not 0 < length <= len(words) - position:
            raise InvalidInput("the shader is not SPIR-V, or is cut short")
        yield opcode, words[position + 1 : position + length]
        position += length


def _text(words: tuple[int, ...]) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode(errors="replace")
