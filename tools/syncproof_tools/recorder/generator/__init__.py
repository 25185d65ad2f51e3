"""Writes the part of the layer that follows from Khronos' registry: the types, and a wrapper for each command."""

from vulkan_object import VulkanObject

from .commands import command_table, wrapper
from .declarations import Types
from .policy import is_recorded
from .values import Writers


def generate(vk: VulkanObject, spool_variable: str) -> dict[str, str]:
    """The text of each file, by name."""
    types = Types(vk)
    writers = Writers(types)
    commands = sorted(vk.commands.values(), key=lambda command: command.name)
    wrappers = [wrapper(command, slot, writers) for slot, command in enumerate(commands) if is_recorded(command)]
    settings = [f"#define COMMANDS {len(commands)}", f'#define SPOOL_VARIABLE "{spool_variable}"']
    source = [
        '#include "layer.h"',
        "#pragma clang optimize off",  # it is nothing but calls, and would take ten times as long to compile
        *writers.definitions(),
        *wrappers,
        command_table(commands),
    ]
    return {"types.h": "\n".join([*settings, *types.declarations(), ""]), "commands.c": "\n".join([*source, ""])}
