"""What must happen to a range before a claim can use it: a transition, a transfer, both or neither."""

from collections.abc import Sequence

from syncproof_model.tables.layouts import UNDEFINED

from .claims import Claim, Copy
from .layouts import allows_all
from .runs import Runs
from .state import Run, State
from .steps import Families, Layouts
from .usage import Usage

Change = tuple[Layouts | None, Families | None]
NO_CHANGE: Change = (None, None)


def change_for(copy: Copy, run: Run, usage: Usage, layout: str | None, family: int | None) -> Change:
    """Contents that are not needed are neither transferred nor carried through a transition."""
    start, _, state = run
    keeps_contents = state.has_contents and usage.needs_contents
    layouts = families = None
    if layout and state.layout and not copy.same_layout(start, state.layout, layout):
        layouts = state.layout if keeps_contents else UNDEFINED, layout
    if keeps_contents and family is not None and state.owner is not None and state.owner != family:
        families = state.owner, family
    return layouts, families


def layouts_to_keep(states: Runs[State], claims: Sequence[Claim]) -> dict[tuple[Copy, str | None], str]:
    """For a task's images, by planned layout: another that the image is already in, and that would do as well.

    An image view has one layout, so claims that were planned alike decide together.
    """
    alike: dict[tuple[Copy, str | None], list[Claim]] = {}
    for claim in claims:
        if claim[3].layout:
            alike.setdefault((claim[0], claim[3].layout), []).append(claim)
    kept = {}
    for (copy, planned), group in alike.items():
        present = {state.layout for _, start, end, _ in group for _, _, state in states.within(start, end)}
        if planned not in present:
            for layout in sorted(filter(None, present - {UNDEFINED})):
                if all(use.layout_is_free and allows_all(layout, copy.aspect_at(at), use) for _, at, _, use in group):
                    kept[copy, planned] = layout
                    break
    return kept
