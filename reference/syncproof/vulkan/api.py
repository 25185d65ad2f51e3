"""A thin layer over the `vulkan` package's cffi declarations: constants, structures and function tables.

The package's own wrappers are forty times slower than its `ffi`, and some of its constants are wrong, so only the
declarations are used. Names are Vulkan's own throughout.
"""

import functools
import importlib.util
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from syncproof_model.documents import Unavailable

Handle: TypeAlias = Any  # a Vulkan handle, as cffi holds it
Struct: TypeAlias = Any  # a pointer to a Vulkan structure, or an array of them

# The specification's #defines, which cffi does not have.
WHOLE_SIZE = 2**64 - 1
QUEUE_FAMILY_IGNORED = REMAINING = 2**32 - 1
API_VERSION_1_3 = 1 << 22 | 3 << 12


def _declarations() -> Any:
    """The package's `ffi`, without running the package, which opens whichever Vulkan loader the system has.

    It is registered under its own name, so a later `import vulkan` shares its types and can use our handles.
    """
    name = "vulkan._vulkancache"
    if name not in sys.modules:
        package: Any = importlib.util.find_spec("vulkan")
        spec: Any = importlib.util.spec_from_file_location(name, Path(package.origin).with_name("_vulkancache.py"))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name].ffi


ffi: Any = _declarations()
NULL: Any = ffi.NULL


class _Constants:
    """Every enumerant and flag by its C name: `lib.VK_IMAGE_LAYOUT_GENERAL`."""

    def __getattr__(self, name: str) -> int:
        try:
            value: int = ffi.integer_const(name)
        except (ffi.error, AttributeError):
            raise AttributeError(name) from None
        setattr(self, name, value)
        return value


lib = _Constants()


class VulkanError(RuntimeError):
    """A Vulkan command returned an error, which `result` holds."""

    def __init__(self, command: str, result: int) -> None:
        super().__init__(f"{command} returned {ffi.string(ffi.cast('VkResult', result))}")
        self.command, self.result = command, result


class Functions:
    """Commands by name, looked up on first use. An error result raises `VulkanError`; any other is returned."""

    def __init__(self, get_proc_addr: Callable[[Handle, bytes], Any], owner: Handle) -> None:
        self._get_proc_addr, self._owner = get_proc_addr, owner

    def unchecked(self, name: str) -> Any:
        """The bare function pointer."""
        pointer = self._get_proc_addr(self._owner, name.encode())
        if pointer == NULL:
            raise Unavailable(f"This Vulkan driver has no {name}. `syncproof devices` lists what each device lacks.")
        return ffi.cast(f"PFN_{name}", pointer)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("vk"):
            raise AttributeError(name)
        function = self.unchecked(name)

        def checked(*arguments: Any) -> int:
            result: int = function(*arguments)
            if result < 0:
                raise VulkanError(name, result)
            return result

        setattr(self, name, checked if ffi.typeof(function).result is ffi.typeof("VkResult") else function)
        return getattr(self, name)


def new(ctype: str, /, **fields: Any) -> Struct:
    """A pointer to a new structure, with its `sType` filled in. It keeps alive whatever it points to.

    A pointer field takes a string, another `new`, or a list, which also sets the count before it unless that is given.
    A nested structure takes a `new`, or a tuple or dict of plain values. None leaves a field zero.
    """
    pointer_type, structure_type, layout = _layout(ctype)
    pointer = ffi.new(pointer_type)
    if structure_type is not None:
        pointer.sType = structure_type
    kept = []
    for name, value in fields.items():
        if value is None:
            continue
        if type(value) is int:
            setattr(pointer, name, value)
            continue
        field_type, count = layout[name]
        if field_type.kind == "pointer" and isinstance(value, list | tuple):
            if count and count not in fields:
                setattr(pointer, count, len(value))
            value = array(field_type.item.cname, value) if value else NULL
        elif field_type.kind == "pointer" and isinstance(value, str):
            value = _c_string(value)
        if isinstance(value, ffi.CData):
            kept.append(value)
            if field_type.kind in ("struct", "union"):
                value = _by_value(value)
        setattr(pointer, name, value)
    return keeping(pointer, kept)


def array(ctype: str, items: list[Any] | tuple[Any, ...]) -> Struct:
    """A C array of numbers, handles, strings or structures. It keeps alive whatever they point to."""
    kept = [_c_string(item) if isinstance(item, str) else item for item in items]
    values = [_by_value(item) for item in kept] if ffi.typeof(ctype).kind in ("struct", "union") else kept
    return keeping(ffi.new(f"{ctype}[]", values), kept)


def output(ctype: str, command: Callable[..., Any], *arguments: Any) -> Any:
    """Call a command whose last parameter receives one `ctype`, and return that."""
    if (pointer_type := _plain_pointer(ctype)) is None:
        structure = new(ctype)
        command(*arguments, structure)
        return structure
    result = ffi.new(pointer_type)
    command(*arguments, result)
    return result[0]


def listed(ctype: str, command: Callable[..., Any], *arguments: Any) -> list[Any]:
    """Call a command that ends in a count and an array, once for each, and return the items."""
    count = ffi.new("uint32_t *")
    command(*arguments, count, NULL)
    items = ffi.new(f"{ctype}[]", count[0])
    command(*arguments, count, items)
    if ffi.typeof(ctype).kind == "struct":  # an item would not keep the array alive
        return [ffi.new(f"{ctype} *", item) for item in items[0 : count[0]]]
    return list(items[0 : count[0]])


def chain(*structures: Struct) -> Struct:
    """Link structures through `pNext` and return the first, which keeps the others alive."""
    for structure, following in zip(structures, (*structures[1:], NULL), strict=True):
        structure.pNext = following
    return keeping(structures[0], structures)


def extensions_of(structure: Struct, ctype: str) -> Iterator[Struct]:
    """The structures of one type in a `pNext` chain."""
    link = ffi.cast("VkBaseInStructure *", structure.pNext)
    while link != NULL:
        if link.sType == _layout(ctype)[1]:
            yield ffi.cast(f"{ctype} *", link)
        link = link.pNext


def address(handle: Handle) -> int:
    """A handle or pointer as a number."""
    return int(ffi.cast("uintptr_t", handle))


def text(characters: Any) -> str:
    """A C string as text."""
    return str(ffi.string(characters), "utf-8", "replace")


def _c_string(value: str) -> Any:
    return ffi.new("char[]", value.encode(errors="replace"))


def _by_value(item: Any) -> Any:
    return item[0] if isinstance(item, ffi.CData) and ffi.typeof(item).kind == "pointer" else item


def keeping(owner: Struct, kept: list[Any] | tuple[Any, ...]) -> Struct:
    """`owner`, such that what it points to lives as long as it does."""
    return ffi.gc(owner, lambda _: kept) if kept else owner


@functools.cache
def _plain_pointer(ctype: str) -> Any:
    """The type of a pointer to it, unless it is a structure."""
    return None if ffi.typeof(ctype).kind == "struct" else ffi.typeof(f"{ctype} *")


@functools.cache
def _layout(ctype: str) -> tuple[Any, int | None, dict[str, tuple[Any, str | None]]]:
    """A structure's pointer type, its `sType`, and for each field its type and the nearest count before it."""
    fields: dict[str, tuple[Any, str | None]] = {}
    count = None
    for name, field in ffi.typeof(ctype).fields:
        fields[name] = field.type, count
        count = name if name.endswith("Count") else count
    structure_type = _structure_types()[ctype.upper()] if "sType" in fields else None
    return ffi.typeof(f"{ctype} *"), structure_type, fields


@functools.cache
def _structure_types() -> dict[str, int]:
    names = ffi.typeof("VkStructureType").relements
    return {name.replace("_STRUCTURE_TYPE", "").replace("_", ""): value for name, value in names.items()}
