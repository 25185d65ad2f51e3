"""The barrier entries that cover some cells of a resource."""

from collections.abc import Sequence

from syncproof_model.documents import Barrier
from syncproof_model.documents.ranges import Span, regions_of

from .claims import Copy
from .steps import Families, Layouts
from .usage import Usage


def entries_for(
    copy: Copy,
    spans: Sequence[Span],
    source: Usage,
    destination: Usage,
    layouts: Layouts | None,
    families: Families | None,
) -> list[Barrier]:
    old_layout, new_layout = layouts or (None, None)
    src_family, dst_family = families or (None, None)
    return [
        Barrier(
            copy.resource.id,
            source.stages,
            source.access,
            destination.stages,
            destination.access,
            old_layout,
            new_layout,
            src_family,
            dst_family,
            copy.previous,
            bytes=region.bytes,
            mips=region.mips,
            layers=region.layers,
            aspects=region.aspects,
        )
        for region in regions_of(copy.resource, spans)
    ]
