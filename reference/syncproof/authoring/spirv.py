"""A check that glslang leaves out: it compiles a write through a `readonly` buffer reference without a word."""

import struct
from collections.abc import Iterator

_NAME, _TYPE_STRUCT, _TYPE_POINTER, _MEMBER_DECORATE = 5, 30, 32, 72
_NON_WRITABLE, _PHYSICAL_STORAGE_BUFFER = 24, 5349
_YIELD_A_POINTER = {55, 57, 61, 81, 120, 124, 169, 245}  # parameters, calls, loads, extracts, casts, selects and phis
_ACCESS_CHAINS = {65, 66, 67}
_WRITTEN_OPERAND = {62: 0, 228: 0, **dict.fromkeys(range(229, 243), 2)}  # of a store, and of each atomic but a load


def written_read_only_block(spirv: bytes) -> str | None:
    """The name of a block that the module writes although its one member is not writable, if there is one."""
    names: dict[int, str] = {}
    blocks: dict[int, int] = {}  # for each read-only block, pointer type and pointer into one: the block
    for opcode, operands in _instructions(spirv):
        if opcode == _NAME:
            names[operands[0]] = struct.pack(f"<{len(operands) - 1}I", *operands[1:]).rstrip(b"\0").decode()
        elif opcode == _MEMBER_DECORATE and operands[2] == _NON_WRITABLE:
            blocks[operands[0]] = operands[0]
        elif opcode == _TYPE_STRUCT and len(operands) > 2:
            blocks.pop(operands[0], None)  # its other members may be writable
        elif (
            opcode == _TYPE_POINTER
            and operands[1] == _PHYSICAL_STORAGE_BUFFER
            and blocks.get(operands[2]) == operands[2]
        ):
            blocks[operands[0]] = operands[2]
        elif opcode in _YIELD_A_POINTER and operands[0] in blocks:
            blocks[operands[1]] = blocks[operands[0]]
        elif opcode in _ACCESS_CHAINS and operands[2] in blocks:
            blocks[operands[1]] = blocks[operands[2]]
        elif opcode in _WRITTEN_OPERAND and (pointer := operands[_WRITTEN_OPERAND[opcode]]) in blocks:
            return names[blocks[pointer]]
    return None


def _instructions(spirv: bytes) -> Iterator[tuple[int, tuple[int, ...]]]:
    words, position = struct.unpack(f"<{len(spirv) // 4}I", spirv), 5
    while position < len(words):
        length, opcode = divmod(words[position], 1 << 16)
        yield opcode, words[position + 1 : position + length]
        position += length
