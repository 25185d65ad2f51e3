"""Vulkan's types in C, for 64-bit programs. They need no header of Khronos' or of any window system."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from vulkan_object import Member, Param, Struct, VulkanObject

Field: TypeAlias = Member | Param

UNSIGNED = {"uint8_t", "uint16_t", "uint32_t", "uint64_t", "size_t", "VkDeviceSize", "VkSampleMask"}
SIGNED = {"int", "int8_t", "int16_t", "int32_t", "int64_t"}
REAL = {"float", "double"}
_BASE = {"VkBool32": "uint32_t", "VkSampleMask": "uint32_t", "VkDeviceSize": "uint64_t", "VkDeviceAddress": "uint64_t"}


class Types:
    def __init__(self, vk: VulkanObject) -> None:
        self.vk = vk
        kinds = (vk.handles, vk.structs, vk.enums, vk.bitmasks, vk.flags)
        self._aliases = {alias: name for kind in kinds for name, type_ in kind.items() for alias in type_.aliases}
        self._known = {"char", *UNSIGNED, *SIGNED, *REAL, *_BASE, *(name for kind in kinds for name in kind)}

    def name_of(self, field: Field) -> str:
        return str(self._aliases.get(field.type, field.type))

    def is_known(self, field: Field) -> bool:
        return self.name_of(field) in self._known

    def members(self, struct: Struct) -> list[Member]:
        """Up to the first whose size only a platform's own header knows. Such a structure is never in an array."""
        sized = [self.is_known(member) or member.pointer for member in struct.members]
        return list(struct.members[: [*sized, False].index(False)])

    def declare(self, field: Field) -> str:
        if not self.is_known(field) or field.name == "pAllocator":
            return f"const void *{field.name}"
        return " ".join(
            re.sub(rf"(struct )?\b{field.type}\b", self.name_of(field), field.cDeclaration, count=1).split()
        )

    def declarations(self) -> Iterator[str]:
        vk = self.vk
        yield from (f"typedef {base} {name};" for name, base in _BASE.items())
        yield from (f"#define {name} {constant.valueStr}" for name, constant in vk.constants.items())
        for name, handle in vk.handles.items():
            yield f"typedef {'void *' if handle.dispatchable else 'uint64_t'} {name};"
        for name, mask in (vk.flags | vk.bitmasks).items():
            yield f"typedef uint{mask.bitWidth}_t {name};"
        for name, enum in vk.enums.items():
            yield f"typedef int32_t {name};"
            yield from (f"#define {field.name} ({field.value})" for field in enum.fields)
        for name, struct in vk.structs.items():
            yield f"typedef {_keyword(struct)} {name} {name};"
        done: set[str] = set()
        for struct in vk.structs.values():
            yield from self._definition(struct, done)
        yield "typedef void (*PFN_vkVoidFunction)(void);"
        for name, command in vk.commands.items():
            yield f"typedef {command.returnType} (*PFN_{name})({', '.join(map(self.declare, command.params))});"

    def _definition(self, struct: Struct, done: set[str]) -> Iterator[str]:
        """After those of the structures that it holds."""
        if struct.name in done:
            return
        done.add(struct.name)
        for member in self.members(struct):
            if not member.pointer and self.name_of(member) in self.vk.structs:
                yield from self._definition(self.vk.structs[self.name_of(member)], done)
        body = "".join(f"{self.declare(member)}; " for member in self.members(struct))
        yield f"{_keyword(struct)} {struct.name} {{ {body}}};"


def _keyword(struct: Struct) -> str:
    return "union" if struct.union else "struct"
