"""A render pass instance's attachments, and the accesses that loads, draws, resolves and stores make to them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from ..documents.ranges import Span, Spans, common_spans, merge_spans
from ..tables.layouts import allows
from ..trace.ops import Use
from .modes import Leaves, Part, mode
from .program import Device
from .resources import Subresources, View
from .values import Args

COLOR = "COLOR_ATTACHMENT_OUTPUT"
EARLY, LATE = "EARLY_FRAGMENT_TESTS", "LATE_FRAGMENT_TESTS"
OTHER_ASPECT = (
    "that an attachment's write may rewrite its other aspect, as it may without separateDepthStencilAttachmentAccess"
)


class Target(Struct, eq=False):
    """One aspect of an attachment, in one subpass."""

    view: View
    plane: int
    layout: str
    spans: Spans
    key: object
    """The same in each subpass."""
    other_layout: str | None = None
    """Of the image's other aspect, if that is attached too."""
    is_resolved_to: bool = False

    @property
    def aspect(self) -> str:
        return self.view.image.planes[self.plane].aspect

    @property
    def read(self) -> str:
        return "COLOR_ATTACHMENT_READ" if self.aspect == "COLOR" else "DEPTH_STENCIL_ATTACHMENT_READ"

    @property
    def write(self) -> str:
        return self.read.replace("READ", "WRITE")

    @property
    def is_writable(self) -> bool:
        return allows(self.layout, self.aspect, (self.write,))

    def scope(self, tests: str) -> tuple[str, str, str]:
        """The stage, read and write of a load or store. All access to a resolve's target is synchronized as colour."""
        if self.aspect == "COLOR" or self.is_resolved_to:
            return COLOR, "COLOR_ATTACHMENT_READ", "COLOR_ATTACHMENT_WRITE"
        return tests, self.read, self.write

    def use(
        self, stage: str, *accesses: str, part: Part, checks_layout: bool = False, leaves: Leaves = "contents"
    ) -> Use:
        how = mode(
            stage,
            *accesses,
            layout=self.layout if checks_layout else None,
            aspect=self.aspect,
            attachment=part,
            leaves=leaves,
        )
        return Use(self.view.image.number, self.spans, how)


class Area(NamedTuple):
    """What a pass renders to: its render area and its layers."""

    rect: Args
    layers: int
    views: int
    first_layer: int = 0

    def spans(self, view: View, plane: int, *, whole_mip: bool = False) -> Spans:
        """A load or a store may touch all of a subresource, whatever the render area (`renderpass-load-operations`)."""
        key, known = (view.part, view.of_slices, plane, self[1:], whole_mip), view.image.known
        if (spans := known.get(key)) is None:
            spans = known[key] = self._spans(view, plane, whole_mip)
        return spans

    def _spans(self, view: View, plane: int, whole_mip: bool) -> Spans:
        first, end = view.part.layers
        first = min(first + self.first_layer, end)
        runs = [(first, min(end, first + self.layers))]
        if self.views:
            runs = [
                (first + n, first + n + 1)
                for n in range(min(end - first, self.views.bit_length()))
                if self.views >> n & 1
            ]
        runs = [run for run in runs if run[0] < run[1]]
        mip, slices = view.part.mips[0], view.of_slices and not whole_mip
        parts = (
            Subresources((plane,), (mip, mip + 1), (0, 1) if view.of_slices and whole_mip else run) for run in runs
        )
        return tuple(merge_spans(span for part in parts for span in view.image.spans(part, slices=slices)))

    def pixels(self, view: View, plane: int) -> Spans:
        """Only the render area, which a feedback loop's pass must keep to (`renderpass-feedbackloop`)."""
        offset, extent, spans = self.rect["offset"], self.rect["extent"], self.spans(view, plane)
        corner, size = (offset["x"], offset["y"], 0), (extent["width"], extent["height"], 1)
        box = spans if view.of_slices else view.image.box(plane, view.part.mips[0], view.part.layers, corner, size)
        return tuple(common_spans(box, spans))

    def covers(self, target: Target) -> bool:
        width, height, _ = target.view.image.size_of(target.plane, target.view.part.mips[0])
        offset, extent = self.rect["offset"], self.rect["extent"]
        return (offset["x"], offset["y"]) == (0, 0) and extent["width"] >= width and extent["height"] >= height


class Instance(Struct):
    """The render pass instance that a command buffer is in."""

    index: int
    start: int
    """The position of its first operation in the command buffer."""
    area: Area
    device: Device
    subpass: int | None = None
    colors: list[Target | None] = field(default_factory=list)
    depth: Target | None = None
    stencil: Target | None = None
    extras: list[Use] = field(default_factory=list)
    """What every draw reads, such as the shading rate attachment."""
    locations: tuple[int, ...] = ()
    written: dict[object, set[Span]] = field(default_factory=dict)
    """What has been written of each target, by its key."""
    stencil_writes: int = 0
    """It grows whenever the stencil is written after a draw that writes a storage image."""
    has_barriers: bool = False
    plan: Any = None
    """What the module that began it needs to go on."""

    def note_write(self, target: Target) -> None:
        self.stencil_writes += target.aspect == "STENCIL"
        self.written.setdefault(target.key, set()).update(target.spans)

    def load(self, target: Target, operation: str) -> Iterator[Use]:
        stage, read, write = target.scope(EARLY)
        if operation == "LOAD":
            yield target.use(stage, read, part="load", checks_layout=True)
        elif operation != "NONE":
            self.note_write(target)
            yield from self.overwrite(
                target, stage, "load", self._leaves(target, operation, "contents"), write, checks_layout=True
            )

    def store(self, target: Target, operation: str) -> Iterator[Use]:
        """One that is `NONE` does not care, in the layers that have been written."""
        if operation == "NONE":
            target = replace(
                target, spans=tuple(common_spans(merge_spans(self.written.get(target.key, ())), target.spans))
            )
        if target.spans:
            leaves = self._leaves(target, "STORE" if operation == "STORE" else "DONT_CARE", "as they were")
            stage, _, write = target.scope(LATE)
            yield from self.overwrite(target, stage, "store", leaves, write)

    def resolve(self, pairs: Iterable[tuple[Target, Target]], *, checks_layout: bool) -> Iterator[Use]:
        """Depth and stencil too are resolved as colour is (`renderpass-resolve-operations`)."""
        for source, target in pairs:
            self.note_write(target)
            yield source.use(COLOR, "COLOR_ATTACHMENT_READ", part="draw")
            yield from self.overwrite(
                target, COLOR, "draw", "contents", "COLOR_ATTACHMENT_WRITE", checks_layout=checks_layout
            )

    def overwrite(
        self, target: Target, stage: str, part: Part, leaves: Leaves, access: str, *, checks_layout: bool = False
    ) -> Iterator[Use]:
        """It may read and write back the other aspect, unless that is attached in a read-only layout."""
        yield target.use(stage, access, part=part, leaves=leaves, checks_layout=checks_layout)
        image, device = target.view.image, self.device
        if target.aspect == "COLOR" or len(image.planes) == 1:
            return
        if "maintenance7" in device.features and "separateDepthStencilAttachmentAccess" in device.properties:
            return
        other = 1 - target.plane
        if target.other_layout and not allows(target.other_layout, image.planes[other].aspect, (target.write,)):
            return
        shift = (other - target.plane) * image.mips * image.layers * image.stride
        how = mode(stage, access, attachment=part, leaves="as they were", assumes=OTHER_ASPECT)
        yield Use(image.number, tuple((start + shift, end + shift) for start, end in target.spans), how)

    def _leaves(self, target: Target, operation: str, otherwise: Leaves) -> Leaves:
        if operation != "DONT_CARE":
            return otherwise
        return "nothing" if self.area.covers(target) else "as they were"


def targets_of(view: View, area: Area, layouts: dict[str, str], key: object, *, loops: bool = False) -> list[Target]:
    """The aspects that `layouts` names. An attachment has both depth and stencil, whichever its view names.

    `loops` says that it is a feedback loop in any layout.
    """
    planes = view.part.planes if view.image.planes[0].aspect == "COLOR" else range(len(view.image.planes))
    targets = []
    for plane in planes:
        if (aspect := view.image.planes[plane].aspect) in layouts:
            other = layouts.get("STENCIL" if aspect == "DEPTH" else "DEPTH")
            spans = area.pixels if loops or layouts[aspect] == "ATTACHMENT_FEEDBACK_LOOP_OPTIMAL" else area.spans
            targets.append(Target(view, plane, layouts[aspect], spans(view, plane), (key, plane), other))
    return targets


def read_by_draws(view: View, layout: str, *, is_density: bool) -> Use:
    """A fragment density map, or a shading rate attachment."""
    kind = ("FRAGMENT_DENSITY_PROCESS", "FRAGMENT_DENSITY_MAP_READ")
    if not is_density:
        kind = "FRAGMENT_SHADING_RATE_ATTACHMENT", "FRAGMENT_SHADING_RATE_ATTACHMENT_READ"
    return Use(view.image.number, view.spans, mode(*kind, layout=layout, aspect="COLOR", attachment="input"))
