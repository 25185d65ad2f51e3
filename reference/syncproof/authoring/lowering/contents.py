"""Which tasks find something written in the transient resources that they use."""

import itertools
from collections.abc import Container, Sequence

from syncproof.authoring.errors import TaskError
from syncproof.authoring.lowering.document import Lowered
from syncproof.authoring.uses.access import Access, needs_contents
from syncproof.authoring.uses.views import TaskResource, View
from syncproof_model.documents.intervals import Line, Piece
from syncproof_model.documents.ranges import cell_count, common_spans

_FLEETING = ("transient", "swapchain")
_DRAWN = Access.COLOR_ATTACHMENT | Access.DEPTH_ATTACHMENT


class _Stretch(Piece):
    written: bool


class _Written:
    def __init__(self) -> None:
        self._whole: set[TaskResource] = set()
        self._partly: dict[TaskResource, Line[_Stretch]] = {}

    def add(self, view: View) -> None:
        if view.is_whole:
            self._whole.add(view.resource)
        elif view.resource not in self._whole:
            if view.resource not in self._partly:
                self._partly[view.resource] = Line([_Stretch(0, cell_count(view.resource.document), False)])
            for span in view.spans:
                self._partly[view.resource].paint(_Stretch(*span, True))

    def meets(self, view: View) -> bool:
        if view.resource in self._whole:
            return True
        line = self._partly.get(view.resource)
        return bool(line and any(stretch.written for stretch in line.overlapping(view.spans)))


def blank_attachments(tasks: Sequence[Lowered], off: Container[str] = ()) -> set[tuple[str, View]]:
    """The tasks and views to which nothing was written earlier in the frame. Raises if such a task needs the contents.

    A producer of a version counts wherever it is declared. So does a task's own write, unless it needs them too.
    """
    running = [task for task in tasks if task.name not in off]
    written, blank = _Written(), set()
    for view, access in (use for task in running if task.document.produces for use in _fleeting(task)):
        if Access.WRITE in access and not needs_contents(access):
            written.add(view)
    for task in running:
        uses = _fleeting(task)
        for view, access in uses:
            if Access.WRITE in access and not needs_contents(access) and not access & _DRAWN:
                written.add(view)
        for view, access in uses:
            if not written.meets(view):
                if needs_contents(access) and not any(
                    other == view and it & _DRAWN and Access.WRITE in it for other, it in uses
                ):
                    raise TaskError(task.name, _unwritten(view, bool(off)))
                blank.add((task.name, view))
        for view, access in uses:
            if access & _DRAWN and Access.WRITE in access:
                written.add(view)
    for task in tasks:
        for view in task.written if task.name in off else ():
            if view.resource.document.lifetime == "swapchain" and not written.meets(view):
                raise TaskError(task.name, f"it is switched off, and no other task writes {view}, which is presented")
    return blank


def require_lasting_results(tasks: Sequence[Lowered]) -> None:
    """What only `once` tasks write would be gone from a transient resource, and would come and go in a double one."""
    once = [(task.name, view) for task in tasks if task.document.once and not task.zeroes for view in task.written]
    if not once:
        return
    again = [task for task in tasks if not task.document.once]
    used = {view.resource for task in again for (view, _, _), _ in task.attachments if view}
    rewritten = {view.resource for task in again for view in task.written}
    unrefreshed = used - rewritten
    copies = {(view.resource, view.is_previous) for _, view in once}
    for task, view in once:
        lifetime = view.resource.document.lifetime
        if lifetime == "transient" and view.kind != "domain" and view.resource in unrefreshed:
            raise TaskError(task, f"it runs once, and later frames need {view.name!r}: make that persistent")
        is_half = lifetime == "double_buffered" and (view.resource, not view.is_previous) not in copies
        if is_half and not (view.resource in rewritten and _is_passed_on(view, task, tasks)):
            advice = "write `.previous` too, or make it persistent"
            raise TaskError(
                task, f"it runs once, so at most every other frame would find it in {view.name!r}: {advice}"
            )


def _is_passed_on(view: View, writer: str, tasks: Sequence[Lowered]) -> bool:
    """Whether what `writer` leaves in one copy can reach the other: it must be read before it is written over."""
    after = list(itertools.dropwhile(lambda task: task.name != writer, tasks))[1:]
    uses = [(it, access) for task in tasks for (it, access, _), _ in task.attachments if it and not task.zeroes]
    if not any(other.resource is view.resource and other.is_previous for other, _ in uses):
        return False
    for task in after:
        same = [
            access
            for (other, access, _), _ in task.attachments
            if other and (other.resource, other.is_previous) == (view.resource, view.is_previous)
            if common_spans(other.spans, view.spans)
        ]
        if same:
            return any(access & (Access.READ | Access.SAMPLE) and Access.DISCARD not in access for access in same)
    return True


def _fleeting(task: Lowered) -> list[tuple[View, Access]]:
    return [
        (view, access)
        for (view, access, _), _ in task.attachments
        if view and (entry := view.resource.document).lifetime in _FLEETING and entry.kind != "domain"
    ]


def _unwritten(view: View, some_are_off: bool) -> str:
    which = "that is switched on " * some_are_off
    return (
        f"it reads {view}, which is {view.resource.document.lifetime}, and no task {which}writes it before. "
        "Write or clear it first, make it persistent, or, if the task fills it itself, say `discard=True`."
    )
