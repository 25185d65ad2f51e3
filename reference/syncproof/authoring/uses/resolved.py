"""What a view is in one frame, and the test that its task has declared it."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias, cast

import msgspec

from syncproof.authoring.data.texels import Extent
from syncproof.authoring.device.objects import Buffer, Image, Object
from syncproof.authoring.uses.access import MODES, Access
from syncproof.authoring.uses.attachments import Placed
from syncproof.authoring.uses.views import TaskResource, View
from syncproof.vulkan.api import Handle
from syncproof_model.documents import InvalidInput, Region
from syncproof_model.documents.ranges import common_spans, merge_spans

ANSWERS_KEPT = 4096  # a task may slice its buffers differently in every frame

Objects: TypeAlias = Mapping[TaskResource, tuple[Object, ...]]
"""The object behind each resource in one frame; for a double-buffered one, the current copy and then the previous."""


class ResourceInfo(msgspec.Struct, frozen=True):
    """A part of a real buffer or image. An external's size and extent are those of the object now in it."""

    source: View | str
    resource: Object
    region: Region
    layout: str | None = None

    @property
    def name(self) -> str:
        return str(self.source)

    @property
    def handle(self) -> Handle:
        """The VkBuffer or VkImage."""
        return self.resource.handle

    @property
    def buffer(self) -> Buffer:
        if not isinstance(self.resource, Buffer):
            raise InvalidInput(f"{self.name} is an image, and a buffer is needed")
        return self.resource

    @property
    def image(self) -> Image:
        if not isinstance(self.resource, Image):
            raise InvalidInput(f"{self.name} is not an image")
        return self.resource

    @property
    def offset(self) -> int:
        return self.region.bytes[0] if self.region.bytes else 0

    @property
    def size(self) -> int:
        return cast(int, self.region.bytes[1]) if self.region.bytes else self.buffer.nbytes

    @property
    def mips(self) -> tuple[int, int]:
        """First and count."""
        return cast(tuple[int, int], self.region.mips or (0, self.image.mips))

    @property
    def layers(self) -> tuple[int, int]:
        return cast(tuple[int, int], self.region.layers or (0, self.image.layers))

    @property
    def aspects(self) -> tuple[str, ...]:
        return self.region.aspects or self.image.aspects

    @property
    def format(self) -> str:
        return self.image.format

    @property
    def extent(self) -> Extent:
        """Of its first mip."""
        return self.image.mip_extent(self.mips[0])


@dataclass(frozen=True)
class AttachmentInfo:
    """An attachment as declared, and what it is now. A null attachment, or one of a domain, has no `info`."""

    name: str
    view: View | None
    access: Access
    info: ResourceInfo | None


def info_of(view: View, layout: str | None, objects: Objects) -> ResourceInfo:
    if view.kind == "domain":
        raise InvalidInput(f"{view} is a domain, which has no memory")
    return ResourceInfo(view, objects[view.resource][view.is_previous], view.region, layout)


class Grants:
    """What one task has declared. Answers are remembered, since a task asks the same in every frame."""

    def __init__(self, attachments: Iterable[Placed]) -> None:
        self._declared: dict[tuple[TaskResource, bool], list[Placed]] = defaultdict(list)
        self._answers: dict[tuple[View, Access], tuple[Access, str | None]] = {}
        for attachment, layout in attachments:
            if view := attachment.view:
                self._declared[view.resource, view.is_previous].append((attachment, layout))

    def require(self, view: View, wanted: Access, action: str) -> tuple[Access, str | None]:
        """The access that holds for all of `view`, and its layout.

        Raises unless attachments with one of the stages and one of the modes in `wanted` cover all of it.
        """
        if not isinstance(view, View):
            raise InvalidInput(f"it cannot {action} a {type(view).__name__}: it needs a view that the task declares")
        declared = self._declared.get((view.resource, view.is_previous), [])
        if len(declared) == 1 and declared[0][0].view is view:
            (_, access, _), layout = declared[0]
            if _allows(access, wanted):
                return access, layout
        if (view, wanted) not in self._answers:
            if len(self._answers) >= ANSWERS_KEPT:
                self._answers.clear()
            self._answers[view, wanted] = self._find(view, wanted, action)
        return self._answers[view, wanted]

    def _find(self, view: View, wanted: Access, action: str) -> tuple[Access, str | None]:
        declared = self._declared.get((view.resource, view.is_previous), [])
        shared = [
            (attachment.access, layout, spans)
            for attachment, layout in declared
            if attachment.view and _allows(attachment.access, wanted)
            if (spans := common_spans(attachment.view.spans, view.spans))
        ]
        whole = merge_spans(view.spans)

        def covered(flag: Access) -> bool:
            return merge_spans(span for access, _, spans in shared if access & flag for span in spans) == whole

        if not covered(wanted):
            has = "; ".join(f"{attachment.access.name} of {attachment.view}" for attachment, _ in declared)
            advice = f"it declares only {has}" if has else "it does not declare that resource"
            raise InvalidInput(f"it cannot {action} {view}, which needs {_describe(wanted)}: {advice}")
        if len({layout for _, layout, _ in shared}) > 1:
            raise InvalidInput(f"it cannot {action} {view}, whose parts it has declared in different ways")
        return Access(sum(flag.value for flag in Access if covered(flag))), shared[0][1]


@functools.cache
def _allows(access: Access, wanted: Access) -> bool:
    return bool(access & wanted & MODES and access & wanted & ~MODES)


def _describe(wanted: Access) -> str:
    if wanted == ~Access(0):
        return "an attachment"
    stages = [str(stage.name) for stage in wanted & ~MODES]
    modes = " or ".join(str(mode.name) for mode in wanted & MODES)
    return f"{modes} in {' or '.join(stages) if len(stages) < 3 else 'a shader'}"
