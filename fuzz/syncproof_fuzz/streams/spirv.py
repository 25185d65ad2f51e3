"""Assembles the smallest SPIR-V modules that make given accesses. The numbers are those of SPIR-V 1.3."""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

Mode: TypeAlias = Literal["read", "write", "atomic", "query", "unused"]

_NAMES = """Extension 10 MemoryModel 14 EntryPoint 15 ExecutionMode 16 Capability 17 TypeVoid 19 TypeInt 21 TypeFloat 22
TypeVector 23 TypeImage 25 TypeSampledImage 27 TypeArray 28 TypeRuntimeArray 29 TypeStruct 30 TypePointer 32
TypeFunction 33 Constant 43 ConstantNull 46 Function 54 FunctionEnd 56 Variable 59 Load 61 Store 62 AccessChain 65
ArrayLength 68 Decorate 71 MemberDecorate 72 CompositeExtract 81 ImageSampleExplicitLod 88 ImageFetch 95 ImageRead 98
ImageWrite 99 ImageQuerySizeLod 103 ImageQuerySize 104 ConvertFToU 109 AtomicIAdd 234 Label 248 Return 253
CompositeConstruct 80 BitCount 205 TypeRayQuery 4472 RayQueryInitialize 4473 TypeAccelerationStructure 5341""".split()  # noqa: SIM905
_OPCODES = dict(zip(_NAMES[::2], map(int, _NAMES[1::2]), strict=True))
_HANDLE, _INPUT, _UNIFORM, _OUTPUT, _PRIVATE, _PUSHED, _STORAGE, _PHYSICAL = 0, 1, 2, 3, 6, 9, 12, 5349
_BLOCK, _ARRAY_STRIDE, _BUILT_IN, _LOCATION, _BINDING, _SET, _OFFSET, _ATTACHMENT_INDEX = 2, 6, 11, 30, 33, 34, 35, 43
_MODELS = {"VERTEX": (0, 42), "FRAGMENT": (4, 15), "COMPUTE": (5, 29)}
"""Each stage's execution model, and a built-in that varies between its invocations."""
_IMAGES = {
    "SAMPLED_IMAGE": (1, 1, 0, ()),
    "COMBINED_IMAGE_SAMPLER": (1, 1, 0, ()),
    "STORAGE_IMAGE": (1, 2, 4, ()),
    "INPUT_ATTACHMENT": (6, 2, 0, (40,)),
    "UNIFORM_TEXEL_BUFFER": (5, 1, 0, (46,)),
    "STORAGE_TEXEL_BUFFER": (5, 2, 4, (47,)),
}
"""Dimension, whether sampled or storage, format, and capabilities."""


class Access(NamedTuple):
    """What a shader does with one binding of set 0."""

    binding: int
    kind: str
    """A descriptor type, or `POINTER` for memory that is reached by an address in the push constants."""
    mode: Mode
    length: int = 1
    element: int | None = 0
    """None is an index that is computed at run time."""
    input_attachment: int = 0


@lru_cache(maxsize=1024)
def assemble(stage: str, accesses: Sequence[Access], outputs: int = 0) -> bytes:
    """A module whose `main` makes `accesses`, at indices that vary, and writes this many colour outputs."""
    module = _Module(stage)
    for access in accesses:
        module.make(access)
    for location in range(outputs):
        output = module.variable(_OUTPUT, module.vector)
        module.add("decorations", "Decorate", output, _LOCATION, location)
        module.add("code", "Store", output, module.null(module.vector))
    return module.finish()


class _Module:
    def __init__(self, stage: str) -> None:
        sections = "capabilities", "extensions", "head", "decorations", "globals", "code"
        self._sections: dict[str, list[int]] = {name: [] for name in sections}
        self._stage, self._ids, self._addressing = stage, 1, 0
        self._declared: dict[tuple[object, ...], int] = {}
        self._capabilities, self._extensions, self._interface = {1}, set[str](), list[int]()
        self.uint, self.real = self._type("Int", 32, 0), self._type("Float", 32)
        self.vector = self._type("Vector", self.real, 4)
        void = self._type("Void")
        self._main = self._value("Function", void, 0, self._type("Function", void))
        self.add("code", "Label", self._new_id())
        varying = self.vector if stage == "FRAGMENT" else self.uint
        built_in = self.variable(_INPUT, varying)
        self.add("decorations", "Decorate", built_in, _BUILT_IN, _MODELS[stage][1])
        self._index = self._value("Load", varying, built_in)
        if stage == "FRAGMENT":
            self._index = self._value(
                "ConvertFToU", self.uint, self._value("CompositeExtract", self.real, self._index, 0)
            )
        self._index = self._value("BitCount", self.uint, self._index)  # which the model takes to be any number

    def make(self, access: Access) -> None:
        if access.kind == "POINTER":
            self._through_pointer(access)
        elif access.kind in _IMAGES:
            self._to_image(access)
        elif access.kind == "ACCELERATION_STRUCTURE":
            self._to_structure(access)
        else:
            self._to_buffer(access)

    def finish(self) -> bytes:
        for capability in sorted(self._capabilities):
            self.add("capabilities", "Capability", capability)
        for extension in sorted(self._extensions):
            self.add("extensions", "Extension", *_text(extension))
        self.add("head", "MemoryModel", self._addressing, 1)
        self.add("head", "EntryPoint", _MODELS[self._stage][0], self._main, *_text("main"), *self._interface)
        if mode := {"COMPUTE": (17, 4, 1, 1), "FRAGMENT": (7,)}.get(self._stage):  # a group's size; the origin
            self.add("head", "ExecutionMode", self._main, *mode)
        self.add("code", "Return")
        self.add("code", "FunctionEnd")
        words = [0x07230203, 0x10300, 0, self._ids, 0, *(word for part in self._sections.values() for word in part)]
        return struct.pack(f"<{len(words)}I", *words)

    def add(self, section: str, name: str, *operands: int) -> None:
        self._sections[section] += [(len(operands) + 1) << 16 | _OPCODES[name], *operands]

    def variable(self, storage: int, content: int) -> int:
        variable = self._value("Variable", self._type("Pointer", storage, content), storage, section="globals")
        self._interface += [variable] * (storage in (_INPUT, _OUTPUT))
        return variable

    def null(self, kind: int) -> int:
        return self._value("ConstantNull", kind, section="globals")

    def _to_buffer(self, access: Access) -> None:
        storage = _UNIFORM if access.kind.startswith("UNIFORM") else _STORAGE
        block = self._descriptor(access, storage, self._block(storage))
        if access.mode == "query":
            self._value("ArrayLength", self.uint, block, 0)
        elif access.mode != "unused":
            self._to_word(access.mode, storage, block)

    def _through_pointer(self, access: Access) -> None:
        self._capabilities.add(5347)
        self._extensions.add("SPV_KHR_physical_storage_buffer")
        self._addressing = 5348
        pointer = self._type("Pointer", _PHYSICAL, self._block(_PHYSICAL))
        pushed = self.variable(_PUSHED, self._struct(pointer))
        member = self._value("AccessChain", self._type("Pointer", _PUSHED, pointer), pushed, self._number(0))
        self._to_word(access.mode, _PHYSICAL, self._value("Load", pointer, member), 2, 4)  # aligned to 4

    def _to_word(self, mode: Mode, storage: int, block: int, *operands: int) -> None:
        one = self._number(1)
        word = self._value(
            "AccessChain", self._type("Pointer", storage, self.uint), block, self._number(0), self._index
        )
        if mode == "read":
            self._value("Load", self.uint, word, *operands)
        elif mode == "write":
            self.add("code", "Store", word, one, *operands)
        else:
            self._value("AtomicIAdd", self.uint, word, one, self._number(0), one)

    def _to_image(self, access: Access) -> None:
        dimension, sampled, format, capabilities = _IMAGES[access.kind]
        self._capabilities.update(capabilities)
        kind = self._type("Image", self.real, dimension, 0, 0, 0, sampled, format)
        kind = self._type("SampledImage", kind) if access.kind == "COMBINED_IMAGE_SAMPLER" else kind
        pointer = self._descriptor(access, _HANDLE, kind)
        if access.mode == "unused":
            return
        image = self._value("Load", kind, pointer)
        coordinates = self.uint if dimension == 5 else self._type("Vector", self.uint, 2)
        texel = self._index if dimension == 5 else self._value("CompositeConstruct", coordinates, *[self._index] * 2)
        if access.mode == "query":
            self._capabilities.add(50)
            level = [self._number(0)] * (access.kind == "SAMPLED_IMAGE")
            self._value("ImageQuerySizeLod" if level else "ImageQuerySize", coordinates, image, *level)
        elif access.mode == "write":
            self.add("code", "ImageWrite", image, texel, self.null(self.vector))
        elif access.kind == "COMBINED_IMAGE_SAMPLER":
            self._value("ImageSampleExplicitLod", self.vector, image, self.null(self.vector), 2, self.null(self.real))
        else:
            texel = self.null(coordinates) if access.kind == "INPUT_ATTACHMENT" else texel
            self._value("ImageFetch" if sampled == 1 else "ImageRead", self.vector, image, texel)

    def _to_structure(self, access: Access) -> None:
        self._capabilities.add(4472)
        self._extensions.add("SPV_KHR_ray_query")
        kind, zero = self._type("AccelerationStructure"), self._number(0)
        scene = self._value("Load", kind, self._descriptor(access, _HANDLE, kind))
        ray = [self.null(self._type("Vector", self.real, 3)), self.null(self.real)] * 2
        self.add("code", "RayQueryInitialize", self.variable(_PRIVATE, self._type("RayQuery")), scene, zero, zero, *ray)

    def _descriptor(self, access: Access, storage: int, kind: int) -> int:
        """A pointer to the element that `access` names."""
        is_array = access.length > 1
        variable = self.variable(storage, self._type("Array", kind, self._number(access.length)) if is_array else kind)
        self.add("decorations", "Decorate", variable, _SET, 0)
        self.add("decorations", "Decorate", variable, _BINDING, access.binding)
        if access.kind == "INPUT_ATTACHMENT":
            self.add("decorations", "Decorate", variable, _ATTACHMENT_INDEX, access.input_attachment)
        if not is_array:
            return variable
        element = self._index if access.element is None else self._number(access.element)
        return self._value("AccessChain", self._type("Pointer", storage, kind), variable, element)

    def _block(self, storage: int) -> int:
        row = self._new_id()
        if storage == _UNIFORM:
            self.add("globals", "TypeArray", row, self.uint, self._number(4096))
        else:
            self.add("globals", "TypeRuntimeArray", row, self.uint)
        self.add("decorations", "Decorate", row, _ARRAY_STRIDE, 16 if storage == _UNIFORM else 4)
        return self._struct(row)

    def _struct(self, member: int) -> int:
        block = self._type("Struct", member)
        self.add("decorations", "Decorate", block, _BLOCK)
        self.add("decorations", "MemberDecorate", block, 0, _OFFSET, 0)
        return block

    def _type(self, name: str, *operands: int) -> int:
        if (name, *operands) not in self._declared:
            self._declared[name, *operands] = self._new_id()
            self.add("globals", f"Type{name}", self._declared[name, *operands], *operands)
        return self._declared[name, *operands]

    def _number(self, value: int) -> int:
        return self._value("Constant", self.uint, value, section="globals")

    def _value(self, name: str, kind: int, *operands: int, section: str = "code") -> int:
        result = self._new_id()
        self.add(section, name, kind, result, *operands)
        return result

    def _new_id(self) -> int:
        self._ids += 1
        return self._ids - 1


def _text(words: str) -> tuple[int, ...]:
    count = len(words) // 4 + 1
    return struct.unpack(f"<{count}I", words.encode().ljust(4 * count, b"\0"))
