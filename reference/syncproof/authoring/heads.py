"""Task heads: one class declares a task's attachments, and yields both its GLSL structure and the bytes to push."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from syncproof.authoring import glsl
from syncproof.authoring.access import MODES, SHADERS, Access
from syncproof.authoring.spirv import PUSH_BLOCK
from syncproof.authoring.views import View
from syncproof_model.documents import InvalidInput

if TYPE_CHECKING:
    from syncproof.authoring.interface import TaskInterface
    from syncproof.authoring.objects import Sampler


class Slot:
    """An attachment that the graph tracks and the shader does not see, such as a colour target. It takes no bytes."""

    dtype: glsl.Dtype | None = None

    def __init__(self, access: Access) -> None:
        self.access = access

    def __get__(self, head: "Head | None", owner: type) -> Any:
        return self if head is None else head.views[self.name]

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def member(self, head: str) -> tuple[str, tuple[str, ...]]:
        """Its declaration in the GLSL structure, and the definitions that this needs."""
        raise NotImplementedError

    def value(self, task: "TaskInterface", view: View) -> Any:
        raise NotImplementedError

    def _require_shader(self) -> None:
        if self.access & ~(MODES | SHADERS):
            raise InvalidInput(f"a shader cannot reach an attachment of {self.access.name}: make it a plain Slot")


class Pointer(Slot):
    """A buffer's address, 8 bytes. GLSL sees the array `push.NAME.at`, which is read-only unless the task writes it."""

    dtype = np.dtype(np.uint64)

    def __init__(self, access: Access, element: glsl.Type) -> None:
        super().__init__(access)
        self._require_shader()
        self.element = glsl.dtype_of(element)
        self._element_name = glsl.type_name(self.element)

    def member(self, head: str) -> tuple[str, tuple[str, ...]]:
        only = "readonly " if Access.WRITE not in self.access else "" if Access.READ in self.access else "writeonly "
        layout = f"buffer_reference, scalar, row_major, buffer_reference_align = {self.element.base.alignment}"
        block = f"layout({layout}) {only}buffer {head}_{self.name} {{ {self._element_name} at[]; }};"
        return f"{head}_{self.name} {self.name}", (*glsl.definitions(self.element), block)

    def value(self, task: "TaskInterface", view: View) -> Any:
        if view.resource.dtype.itemsize > 1 and view.resource.dtype.base != self.element.base:
            raise InvalidInput(f"{self.name} points to {self._element_name}, and {view} holds {view.resource.dtype}")
        address = task.address(view)
        if address % self.element.base.alignment:
            raise InvalidInput(f"{view} does not start at a multiple of {self.element.base.alignment} bytes")
        return address


class Address(Slot):
    """The address of an acceleration structure or a buffer, as a `uint64_t`."""

    dtype = np.dtype(np.uint64)

    def __init__(self, access: Access = Access.READ) -> None:
        super().__init__(access)
        self._require_shader()

    def member(self, head: str) -> tuple[str, tuple[str, ...]]:
        return f"uint64_t {self.name}", ()

    def value(self, task: "TaskInterface", view: View) -> Any:
        return task.address(view)


class ImageId(Slot):
    """An image in 8 bytes: a `SampledId`, which carries its sampler, or a `StorageId`.

    With `mips`, it is an array of that many, one for each mip of the view; those left over are zero.
    """

    _form, _number = "Id", "u8"

    def __init__(self, access: Access, *, mips: int | None = None) -> None:
        super().__init__(access)
        self._require_shader()
        if Access.SAMPLE in access and access & Access.READ_WRITE:
            raise InvalidInput("an image slot is sampled or is storage; for both, declare two slots")
        self.mips = mips
        self.dtype = np.dtype((self._number, (mips,) if mips else ()))

    def member(self, head: str) -> tuple[str, tuple[str, ...]]:
        table = "Sampled" if Access.SAMPLE in self.access else "Storage"
        return f"{table}{self._form} {self.name}" + (f"[{self.mips}]" if self.mips else ""), ()

    def value(self, task: "TaskInterface", view: View) -> Any:
        sampler = task.head.samplers.get(self.name)
        count = task.info(view).mips[1]
        if self.mips and count > self.mips:
            raise InvalidInput(f"{self.name} has room for {self.mips} mips, and {view} has {count}")
        parts = [view.mips(mip) if mip < count else None for mip in range(self.mips)] if self.mips else [view]
        ids = [task.sampled(part, sampler) if Access.SAMPLE in self.access else task.id(part) for part in parts]
        return ids if self.mips else ids[0]


class ImageIndex(ImageId):
    """An image in 4 bytes: a `SampledIndex`, which has the default sampler, or a `StorageIndex`."""

    _form, _number = "Index", "u4"


class Constant:
    """A member that is no attachment. Its value is given to `bind` or `push`, by name."""

    def __init__(self, type: glsl.Type) -> None:
        self.dtype = glsl.dtype_of(type)
        self._type_name = glsl.type_name(self.dtype)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def member(self, head: str) -> tuple[str, tuple[str, ...]]:
        return f"{self._type_name} {self.name}", glsl.definitions(self.dtype)


class Head:
    """Subclass it with slots and constants. An instance gives each slot a view, or None for no resource.

    A sampled `ImageId` also takes a pair: a view and a sampler.
    """

    slots: ClassVar[dict[str, Slot]] = {}
    constants: ClassVar[dict[str, Constant]] = {}
    dtype: ClassVar[glsl.Dtype]
    """The layout of the blob."""
    _members: ClassVar[dict[str, Slot | Constant]]

    def __init_subclass__(cls) -> None:
        found = {name: item for owner in reversed(cls.__mro__) for name, item in vars(owner).items()}
        declared = {name: item for name, item in found.items() if isinstance(item, Slot | Constant)}
        if taken := declared.keys() & {*dir(Head), "dtype", "views", "samplers"}:
            raise InvalidInput(f"{cls.__name__}: every head has {min(taken)!r} already, so choose another name")
        cls.slots = {name: item for name, item in declared.items() if isinstance(item, Slot)}
        cls.constants = {name: item for name, item in declared.items() if isinstance(item, Constant)}
        cls._members = {name: item for name, item in declared.items() if item.dtype is not None}
        cls.dtype = np.dtype([(name, item.dtype) for name, item in cls._members.items()], align=True)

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
        if not cls._members:
            return ""
        members = {name: item.member(cls.__name__) for name, item in cls._members.items()}
        declarations = {name: declaration for name, (declaration, _) in members.items()}
        return "\n".join(
            [
                *dict.fromkeys(definition for _, needed in members.values() for definition in needed),
                glsl.struct_text(cls.__name__, declarations, {name: cls.dtype[name] for name in members}),
                f"layout(push_constant, scalar, row_major) uniform {PUSH_BLOCK} {{ {cls.__name__} push; }};\n",
            ]
        )

    def shown(self) -> dict[str, View]:
        """The views that the shader sees, by slot."""
        return {name: view for name, view in self.views.items() if view and name in self._members}

    def fill(self, task: "TaskInterface") -> bytes:
        """The blob with every attachment in place, and the constants zero."""
        blob = np.zeros((), self.dtype)
        for name, view in self.shown().items():
            blob[name] = self.slots[name].value(task, view)
        return blob.tobytes()

    def with_constants(self, blob: bytes, values: Mapping[str, Any]) -> bytes:
        _require_names(type(self), values, self.constants, "constant")
        if not values:
            return blob
        record = np.frombuffer(bytearray(blob), self.dtype).reshape(())
        for name, value in values.items():
            dtype = self.dtype[name]
            array = glsl.converted(value, dtype.base, f"the constant {name}")
            if array.shape != dtype.shape:
                raise InvalidInput(f"the constant {name} has the shape {dtype.shape}, and the value has {array.shape}")
            record[name] = array
        return record.tobytes()


def _require_names(head: type, given: Mapping[str, Any], known: Mapping[str, Any], what: str, advice: str = "") -> None:
    if unknown := given.keys() - known.keys():
        raise InvalidInput(f"{head.__name__} has no {what} {min(unknown)!r}; it has {', '.join(known) or 'none'}")
    if missing := known.keys() - given.keys():
        raise InvalidInput(f"{head.__name__} needs a value for its {what} {min(missing)!r}{advice}")
