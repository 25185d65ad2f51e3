"""With explicit submits, several queues may read a resource, or write it concurrently, between two submit points.

Neither an ownership transfer nor a layout transition can happen there. So such a resource is shared by all families,
such an image stays in one layout, and what must come before has a section of its own. The user's get the odd numbers.
"""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from syncproof.authoring.declaring.tasks import Task
from syncproof.authoring.uses.access import Access
from syncproof.authoring.uses.attachments import Attachment
from syncproof.authoring.uses.views import TaskResource, View
from syncproof_model import documents
from syncproof_model.documents import Hints


def shared_resources(tasks: Iterable[Task]) -> set[TaskResource]:
    """Those that tasks with different pins use within one section."""
    pins: dict[tuple[TaskResource, int], set[str | None]] = defaultdict(set)
    for task in tasks:
        for view, _, _ in task.all_attachments if task.kind != "host" else ():
            if view and view.kind != "domain":
                pins[view.resource, section_of(task.document)].add(task.document.queue)
    return {resource for (resource, _), queues in pins.items() if len(queues) > 1}


def preparations(tasks: Iterable[Task], shared: set[TaskResource]) -> list[tuple[Task, Attachment]]:
    """The first user of each shared transient image, with an attachment that takes all of it out of `UNDEFINED`."""
    found: dict[TaskResource, tuple[Task, Attachment]] = {}
    for task in tasks:
        for view, access, _ in task.all_attachments:
            if view and view.resource in shared and view.kind == "image" and Access.WRITE in access:
                discarding = access & ~Access.CONCURRENT | Access.DISCARD
                found.setdefault(view.resource, (task, Attachment(View(view.resource), discarding)))
    return [pair for resource, pair in found.items() if resource.document.lifetime == "transient"]


def section_of(entry: documents.Task) -> int:
    return entry.hints.section if entry.hints else 0


def in_section(entry: documents.Task, section: int) -> documents.Task:
    return replace(entry, hints=replace(entry.hints or Hints(), section=section))
