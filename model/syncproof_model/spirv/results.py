"""What the reader reports."""

from typing import Literal, TypeAlias

import msgspec

Mode: TypeAlias = Literal["read", "write", "atomic", "query"]
"""An atomic load is a read. A query asks for a size or the like, and touches no memory."""
Span: TypeAlias = tuple[int, int | None]
"""The bytes from the first up to the second, which is None for the end of the bound range."""
Number: TypeAlias = Literal["float", "int", "uint", "bool"]


class DescriptorAccess(msgspec.Struct, frozen=True):
    """All that an entry point does to memory through one binding."""

    set: int
    binding: int
    elements: frozenset[int] | None
    """Flattened, and {0} for what is no array. None if an index is computed at run time."""
    reads: bool
    writes: bool
    atomic: bool
    """Whether it has an atomic store or read-modify-write, which counts in neither `reads` nor `writes`."""
    input_attachment: int | None
    span: Span | None
    """For a buffer block, the hull of the bytes that it can touch."""
    parts: "tuple[DescriptorAccess, ...]" = ()
    """The same accesses without joining them: one for each element and mode, each with a span of its own."""


class EntryPoint(msgspec.Struct, frozen=True):
    descriptors: tuple[DescriptorAccess, ...]
    """Those through which reachable code touches memory, by set and binding."""
    uses_pointers: bool
    """Whether it reaches memory by device address or through a descriptor heap."""
    unknown: tuple[str, ...]
    """Reasons why `descriptors` may be incomplete."""
    outputs: frozenset[int]
    """The colour locations that a fragment shader may write."""
    early_fragment_tests: bool
    is_bindless: bool
    """Whether its pointers may lead to images: it takes descriptors from a heap, or makes them from numbers."""


class ImageType(msgspec.Struct, frozen=True):
    dimension: str
    """`1D`, `2D`, `3D`, `CUBE`, `BUFFER` or `SUBPASS`."""
    arrayed: bool
    multisampled: bool
    storage: bool
    number: Number
    bits: int
    format: int
    """SPIR-V's number for the format, which is 0 if the shader names none."""


class PushedUse(msgspec.Struct, frozen=True):
    """An access through an address, or to an element of a descriptor array, that comes from the push constants."""

    span: Span
    """Where the address or index was pushed."""
    mode: Mode
    image: ImageType | None
    always: bool
    """Whether every invocation that is not discarded makes it."""
    untested: bool = False
    """Whether it is through a pointer that the shader never turns into a number, and so cannot compare with null."""


class Member(msgspec.Struct, frozen=True):
    """One number or address in a block."""

    name: str
    offset: int
    size: int
    number: Number
    """An address is a `uint`."""
    stride: int | None = None
    """For an address of a row of elements: the distance between them."""
    element: "tuple[Member, ...]" = ()
    """For an address: the members of what it points to, or of one element of the row."""


class Binding(msgspec.Struct, frozen=True):
    """A descriptor that a function names, whether or not it touches memory."""

    name: str
    set: int
    binding: int
    kind: str
    """`SAMPLER`, `SAMPLED_IMAGE`, `STORAGE_IMAGE`, `COMBINED_IMAGE_SAMPLER`, `BUFFER` or `OTHER`."""
