"""Task heads: one class declares a task's attachments, and yields both its shaders' structure and the bytes to push."""

import re
import struct
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from syncproof.authoring.data import glsl
from syncproof.authoring.data.glsl import BYTE, Language
from syncproof.authoring.data.numbers import converted, struct_code
from syncproof.authoring.device.objects import Sampler
from syncproof.authoring.uses.access import MODES, SHADERS, Access
from syncproof.authoring.uses.resolver import Resolver
from syncproof.authoring.uses.views import View
from syncproof_model.documents import InvalidInput

_PUSH_CONSTANT = {
    "glsl": "layout(push_constant, scalar, row_major) uniform sp_Push {{ {} push; }};\n",
    "slang": "[[vk::push_constant]] ConstantBuffer<{}, ScalarDataLayout> push;\n",
}
_TEXTURE = re.compile(r"(RW)?Texture(2D|2DArray|2DMS|2DMSArray|3D|Cube|CubeArray)<\w+>", re.ASCII)
_VIEW_TYPES = {"2DArray": "2D_ARRAY", "2DMSArray": "2D_ARRAY", "Cube": "CUBE", "CubeArray": "CUBE_ARRAY"}


class Slot:
    """An attachment that the graph tracks and the shader does not see, such as a colour target. It takes no bytes."""

    dtype: glsl.Dtype | None = None

    def __init__(self, access: Access) -> None:
        self.access = access

    def __get__(self, head: "Head | None", owner: type) -> Any:
        return self if head is None else head.views[self.name]

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def member(self, head: str, language: Language) -> tuple[str, tuple[str, ...]]:
        """Its declaration in the structure, and the definitions that this needs."""
        raise NotImplementedError

    def seen(self, view: View) -> View:
        """The view as the shader gets it."""
        return view

    def value(self, task: Resolver, view: View) -> bytes:
        return task.address(view).tobytes()

    def _require_shader(self) -> None:
        if self.access & ~(MODES | SHADERS):
            raise InvalidInput(f"a shader cannot reach an attachment of {self.access.name}: make it a plain Slot")


class Pointer(Slot):
    """A buffer's address, 8 bytes: the array `push.NAME.at` in GLSL, and the pointer `push.NAME` in Slang.

    It is read-only unless the task writes it.
    """

    dtype = np.dtype(np.uint64)

    def __init__(self, access: Access, element: glsl.Type) -> None:
        super().__init__(access)
        self._require_shader()
        self.element = glsl.dtype_of(element)
        self._element_name = glsl.type_name(self.element)

    def member(self, head: str, language: Language) -> tuple[str, tuple[str, ...]]:
        needed, writes = glsl.definitions(self.element, language), Access.WRITE in self.access
        if language == "slang":
            element = glsl.type_name(self.element, language)
            return f"Ptr<{element}, Access.{'ReadWrite' if writes else 'Read'}> {self.name}", needed
        only = "readonly " if not writes else "" if Access.READ in self.access else "writeonly "
        layout = f"buffer_reference, scalar, row_major, buffer_reference_align = {self.element.base.alignment}"
        block = f"layout({layout}) {only}buffer {head}_{self.name} {{ {self._element_name} at[]; }};"
        return f"{head}_{self.name} {self.name}", (*needed, block)

    def value(self, task: Resolver, view: View) -> bytes:
        if not self._suits(view):
            held = np.dtype((view.resource.dtype, view.resource.shape[1:]))
            raise InvalidInput(f"{self.name} points to {self._element_name}, and {view} holds {held}")
        if view.kind == "buffer" and not view.region.bytes:  # the usual case, which needs no look-up
            buffer: Any = task.state.objects[view.resource][view.is_previous]
            address, size = buffer.start, buffer.nbytes
        else:
            info = task.addressed(view)
            address, size = info.buffer.start + info.offset, info.size
        if address % self.element.base.alignment:
            raise InvalidInput(f"{view} does not start at a multiple of {self.element.base.alignment} bytes")
        if size < self.element.itemsize:
            raise InvalidInput(f"{self.name} points to {self._element_name}, and {view} has only {size} bytes")
        return int.to_bytes(address, 8, "little")

    def _suits(self, view: View) -> bool:
        """The same numbers, grouped so that no element straddles the buffer's own. Bytes take any type."""
        held, shape, size = view.resource.dtype, view.resource.shape, self.element.itemsize
        if held == BYTE or (held is self.element and len(shape) == 1):
            return True
        group = held.itemsize * (shape[-1] if len(shape) > 1 and not held.shape else 1)
        return held.base == self.element.base and not (group % size and size % group)


class Address(Slot):
    """The address of an acceleration structure or a buffer, as a `uint64_t`."""

    dtype = np.dtype(np.uint64)

    def __init__(self, access: Access = Access.READ) -> None:
        super().__init__(access)
        self._require_shader()

    def member(self, head: str, language: Language) -> tuple[str, tuple[str, ...]]:
        return f"uint64_t {self.name}", ()


class ImageId(Slot):
    """An image in 8 bytes: a `SampledId`, which carries its sampler, or a `StorageId`.

    With `mips`, it is an array of that many, one for each mip of the view; those left over are zero. With a Slang
    `type`, such as `RWTexture2D<float4>`, the view is shown as that, and Slang has it as `push.NAME.get()`.
    """

    dtype: glsl.Dtype
    _form, _number = "Id", "u8"

    def __init__(self, access: Access, type: str | None = None, *, mips: int | None = None) -> None:
        super().__init__(access)
        self._require_shader()
        self.mips, self.type, self._sampled = mips, type, Access.SAMPLE in access
        if self._sampled and access & Access.READ_WRITE:
            raise InvalidInput("an image slot is sampled or is storage; for both, declare two slots")
        match = _TEXTURE.fullmatch(type or "")
        if type is not None and not (match and bool(match[1]) != self._sampled):
            raise InvalidInput(f"{type!r} is not a type such as {'RW' * (not self._sampled)}Texture2D<float4>")
        self._view_type = _VIEW_TYPES.get(match[2]) if match else None
        self.dtype = np.dtype((self._number, (mips,) if mips else ()))

    def member(self, head: str, language: Language) -> tuple[str, tuple[str, ...]]:
        plain, count = ("Sampled" if self._sampled else "Storage") + self._form, f"[{self.mips}]" * bool(self.mips)
        if language == "glsl" or self.type is None:
            return f"{plain} {self.name}{count}", ()
        macro = f"SP_TYPED_{'SAMPLED' if self._sampled else 'STORAGE'}"
        number = glsl.type_name(self.dtype.base)
        return f"{head}_{self.name} {self.name}{count}", (f"{macro}({head}_{self.name}, {self.type}, {number})",)

    def seen(self, view: View) -> View:
        return view.viewed_as(self._view_type) if self._view_type and not view.view_type else view

    def value(self, task: Resolver, view: View) -> bytes:
        sampler, count = task.head.samplers.get(self.name), task.info(view).mips[1]
        if self.mips and count > self.mips:
            raise InvalidInput(f"{self.name} has room for {self.mips} mips, and {view} has {count}")
        view = self.seen(view)
        parts = [view.mips(mip) if mip < count else None for mip in range(self.mips)] if self.mips else [view]
        ids = [task.sampled(part, sampler) if self._sampled else task.id(part) for part in parts]
        return np.array(ids).astype(self._number).tobytes()


class ImageIndex(ImageId):
    """An image in 4 bytes: a `SampledIndex`, which has the default sampler, or a `StorageIndex`."""

    _form, _number = "Index", "u4"


class Constant:
    """A member that is no attachment. Its value is given to `bind` or `push`, by name."""

    def __init__(self, type: glsl.Type) -> None:
        self.dtype = glsl.dtype_of(type)
        glsl.type_name(self.dtype)
        self.plain = {"f": float, "i": int, "u": int}.get(self.dtype.kind)
        """The Python type that needs no conversion."""
        self.pack_into = struct.Struct("<" + (struct_code(self.dtype) if self.plain else "")).pack_into

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def member(self, head: str, language: Language) -> tuple[str, tuple[str, ...]]:
        return f"{glsl.type_name(self.dtype, language)} {self.name}", glsl.definitions(self.dtype, language)

    def value(self, given: Any) -> bytes:
        array = converted(given, self.dtype.base, f"the constant {self.name}")
        if array.shape != self.dtype.shape:
            shapes = f"has the shape {self.dtype.shape}, and the value has {array.shape}"
            raise InvalidInput(f"the constant {self.name} {shapes}")
        return array.tobytes()


class Head:
    """Subclass it with slots and constants. An instance gives each slot a view, or None for no resource.

    A sampled `ImageId` also takes a pair: a view and a sampler.
    """

    slots: ClassVar[dict[str, Slot]] = {}
    constants: ClassVar[dict[str, Constant]] = {}
    dtype: ClassVar[glsl.Dtype]
    """The layout of the blob."""
    _members: ClassVar[dict[str, Slot | Constant]]
    _places: ClassVar[dict[str, slice]]

    def __init_subclass__(cls) -> None:
        found = {name: item for owner in reversed(cls.__mro__) for name, item in vars(owner).items()}
        declared = {name: item for name, item in found.items() if isinstance(item, Slot | Constant)}
        if taken := declared.keys() & {*dir(Head), "dtype", "views", "samplers"}:
            raise InvalidInput(f"{cls.__name__}: every head has {min(taken)!r} already, so choose another name")
        cls.slots = {name: item for name, item in declared.items() if isinstance(item, Slot)}
        cls.constants = {name: item for name, item in declared.items() if isinstance(item, Constant)}
        cls._members = {name: item for name, item in declared.items() if item.dtype is not None}
        cls.dtype = np.dtype([(name, item.dtype) for name, item in cls._members.items()], align=True)
        cls._places = {name: slice(at, at + it.itemsize) for name, (it, at) in glsl.fields_of(cls.dtype).items()}

    def __init__(self, **views: "View | tuple[View | None, Sampler] | None") -> None:
        _require_names(type(self), views, self.slots, "slot", "; None stands for no resource")
        self.views = {name: given[0] if isinstance(given, tuple) else given for name, given in views.items()}
        self.samplers = {name: given[1] for name, given in views.items() if isinstance(given, tuple)}
        for name in self.samplers:
            if type(self.slots[name]) is not ImageId or Access.SAMPLE not in self.slots[name].access:
                raise InvalidInput(f"{type(self).__name__}.{name} is not a sampled ImageId, so it takes no sampler")

    @classmethod
    def glsl(cls) -> str:
        """The structure, and the push constant `push` that holds it."""
        return _text(cls, "glsl")

    @classmethod
    def slang(cls) -> str:
        """The same in Slang."""
        return _text(cls, "slang")

    def shown(self) -> dict[str, View]:
        """The views that the shader sees, by slot."""
        return {name: view for name, view in self.views.items() if view and name in self._members}

    def fill(self, task: Resolver) -> bytes:
        """The blob with every attachment in place, and the constants zero."""
        blob = bytearray(self.dtype.itemsize)
        for name, view in self.views.items():
            if view and name in self._places:
                blob[self._places[name]] = self.slots[name].value(task, view)
        return bytes(blob)

    def with_constants(self, blob: bytes, values: Mapping[str, Any], check: Callable[[Any], Any]) -> bytes:
        """`check` sees each value that is not a plain number, and returns what stands for it."""
        if values.keys() != self.constants.keys():
            _require_names(type(self), values, self.constants, "constant")
        filled = bytearray(blob)
        for name, value in values.items():
            constant, place = self.constants[name], self._places[name]
            if type(value) is constant.plain:
                try:  # many times as fast as NumPy, which has the better words for what does not fit
                    constant.pack_into(filled, place.start, value)
                    continue
                except (struct.error, OverflowError):
                    pass
            filled[place] = constant.value(check(value))
        return bytes(filled)


def _text(head: type[Head], language: Language) -> str:
    if not head._members:
        return ""
    members = {name: item.member(head.__name__, language) for name, item in head._members.items()}
    declarations = {name: declaration for name, (declaration, _) in members.items()}
    return "\n".join(
        [
            *dict.fromkeys(definition for _, needed in members.values() for definition in needed),
            glsl.struct_text(head.__name__, declarations, head.dtype),
            _PUSH_CONSTANT[language].format(head.__name__),
        ]
    )


def _require_names(head: type, given: Mapping[str, Any], known: Mapping[str, Any], what: str, advice: str = "") -> None:
    if given.keys() == known.keys():
        return
    if unknown := given.keys() - known.keys():
        raise InvalidInput(f"{head.__name__} has no {what} {min(unknown)!r}; it has {', '.join(known) or 'none'}")
    raise InvalidInput(f"{head.__name__} needs a value for its {what} {min(known.keys() - given.keys())!r}{advice}")
