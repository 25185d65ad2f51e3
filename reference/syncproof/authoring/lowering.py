"""From what was declared to the contract's graph document.

A transient image takes the best layout for each task. Any other stays in the resting layout, so that it is in a known
state wherever a frame may fail.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

from msgspec.structs import asdict, replace

from syncproof.authoring.access import Access, best_layout, capabilities, vulkan_accesses
from syncproof.authoring.declarations import Declarations, resting
from syncproof.authoring.errors import TaskError
from syncproof.authoring.objects import RESTING_LAYOUT
from syncproof.authoring.tasks import DEFAULT_STAGES, Attachment, Task
from syncproof.authoring.views import View
from syncproof_model import documents
from syncproof_model.documents import Capability, Graph, Use, Version
from syncproof_model.documents.ranges import common_spans
from syncproof_model.tables.accesses import is_write

Placed: TypeAlias = tuple[Attachment, str | None]
"""An attachment with its image's layout."""


@dataclass(frozen=True)
class Lowered:
    """A task as it runs: all its attachments, those of sets and instanced structures too, each with its layout."""

    task: Task
    document: documents.Task
    attachments: tuple[Placed, ...]
    capabilities: frozenset[str]
    """What its queue is sure to have, on any device."""


def lower(graph: Declarations) -> tuple[Graph, list[Lowered]]:
    sets = {name: _with_layouts(shared.attachments) for name, shared in graph.sets.items()}
    entries, versions = _zeroing_first(graph)
    tasks = [_lower_task(graph, entry, sets) for entry in entries]
    _require_lasting_results(tasks)
    document = Graph(
        resources=tuple(resource.document for resource in graph.resources.values()),
        tasks=tuple(task.document for task in tasks),
        name=graph.name,
        sets=tuple(documents.ResourceSet(name, _uses(attachments)) for name, attachments in sets.items()),
        completions=tuple(graph.completions.values()),
        versions=versions,
    )
    return document, tasks


def previous_id(name: str) -> str:
    return f"{name}\N{RIGHTWARDS ARROW}previous"


def resumed(graph: Graph) -> Graph:
    """The graph that goes on after a frame which failed halfway: all that lasts is imported, and `once` is past."""
    past = {task.id for task in graph.tasks if task.once}
    made = {version for task in graph.tasks if task.once for version in task.produces}
    transient = {resource.id for resource in graph.resources if resource.lifetime in ("transient", "swapchain")}
    gone = {version.id for version in graph.versions if version.id in made and version.resource in transient}

    def uses(old: Iterable[Use]) -> tuple[Use, ...]:
        return tuple(replace(u, resource=previous_id(u.resource), previous=False) if u.previous else u for u in old)

    resources = [resting(r) if r.lifetime in ("persistent", "double_buffered") else r for r in graph.resources]
    resources += [resting(replace(r, id=previous_id(r.id))) for r in graph.resources if r.lifetime == "double_buffered"]
    tasks = [
        replace(
            task,
            uses=uses(task.uses),
            after=tuple(name for name in task.after if name not in past),
            consumes=tuple(name for name in task.consumes if name not in gone),
        )
        for task in graph.tasks
        if not task.once
    ]
    return replace(
        graph,
        resources=tuple(resources),
        tasks=tuple(tasks),
        sets=tuple(replace(shared, uses=uses(shared.uses)) for shared in graph.sets),
        versions=tuple(replace(v, imported=v.imported or v.id in made) for v in graph.versions if v.id not in gone),
    )


def _zeroing_first(graph: Declarations) -> tuple[list[documents.Task], tuple[Version, ...]]:
    """Zeroing must precede every other task, but a version moves each writer that it does not know behind its readers.

    So a version's producer follows the zeroing, and the zeroing itself produces the value that a frame starts with.
    """
    zeroer = {view.name: name for name, view in graph.zeroing.items() if not view.is_previous}
    versions = graph.versions
    zeroed = {name: zeroer[version.resource] for name, version in versions.items() if version.resource in zeroer}
    roots = {name: task for name, task in zeroed.items() if versions[name].imported}
    entries = [
        documents.Task(name, once=True, produces=tuple(root for root, task in roots.items() if task == name))
        for name in graph.zeroing
    ]
    for entry in (task.document for name, task in graph.tasks.items() if name not in graph.zeroing):
        entries.append(
            replace(entry, after=(*entry.after, *(zeroed[name] for name in entry.produces if name in zeroed)))
        )
    return entries, tuple(
        replace(version, imported=False) if name in roots else version for name, version in versions.items()
    )


def _lower_task(graph: Declarations, entry: documents.Task, sets: dict[str, list[Placed]]) -> Lowered:
    task = graph.tasks[entry.id]
    if task.callback is None:
        raise TaskError(task.name, "it has no callback: use it as a decorator, or call `.executes`")
    if task.kind == "host" and not any(attachment.view for attachment in task.attachments):
        raise TaskError(task.name, "a host task needs a buffer or a domain to use")
    own = _with_layouts(task.attachments)
    attachments = (*own, *(pair for shared in task.sets for pair in sets[shared.name]))
    needs = _needs(task, [attachment for attachment, _ in attachments])
    document = replace(entry, uses=_uses(own), needs=tuple(sorted(needs)))
    pinned = graph.find_queue(document.queue).capabilities if document.queue else frozenset()
    if document.queue and (lacking := needs - pinned):
        raise TaskError(task.name, f"it needs {min(lacking)}, which the queue {document.queue} does not have")
    return Lowered(task, document, attachments, pinned | needs | {"transfer"})


def _needs(task: Task, attachments: Sequence[Attachment]) -> set[Capability]:
    """A task that might blit, or that says nothing, is safe only on a graphics queue, unless its author has chosen."""
    needs = {*task.document.needs, *capabilities(DEFAULT_STAGES[task.kind])}
    chosen = bool(task.document.needs or task.document.queue)
    for attachment in attachments:
        access, aspects = attachment.access, attachment.view.aspects if attachment.view else ()
        needs |= capabilities(access)
        if aspects and access & (Access.COPY | Access.CLEAR | Access.TRANSFER):
            if "COLOR" not in aspects or (Access.TRANSFER in access and not chosen):
                needs.add("graphics")
            elif Access.CLEAR in access:
                needs.add("compute")
    return needs if needs or chosen or task.kind == "host" else {"graphics"}


def _with_layouts(declared: Sequence[Attachment]) -> list[Placed]:
    """No barrier runs inside a task, so where attachments of one image overlap and disagree, all settle on GENERAL."""
    attachments = [*declared]
    for attachment in declared:
        if attachment.view and Access.WRITE not in attachment.access:
            attachments += [Attachment(view, attachment.access) for view in attachment.view.resource.instanced]
    images: dict[str, list[tuple[View, str]]] = defaultdict(list)
    for attachment in attachments:
        if attachment.view and attachment.view.kind == "image":
            images[attachment.view.name].append((attachment.view, best_layout(attachment.access)))

    def is_free(wishes: list[tuple[View, str]]) -> bool:
        agreed = all(a == b or not common_spans(u.spans, v.spans) for (u, a), (v, b) in combinations(wishes, 2))
        return agreed and wishes[0][0].resource.document.lifetime in ("transient", "swapchain")

    free = {name for name, wishes in images.items() if is_free(wishes)}

    def layout(attachment: Attachment) -> str | None:
        if attachment.view is None or attachment.view.name not in images:
            return None
        return best_layout(attachment.access) if attachment.view.name in free else RESTING_LAYOUT

    return [(attachment, layout(attachment)) for attachment in attachments]


def _uses(attachments: Iterable[Placed]) -> tuple[Use, ...]:
    """A task that discards can read only what it wrote itself, so the document has just its writes."""
    uses = []
    for attachment, layout in attachments:
        if (view := attachment.view) is None:
            continue
        access = attachment.access
        discards, concurrent = Access.DISCARD in access, Access.CONCURRENT in access
        partial = Access.WRITE in access and not (discards or concurrent)
        for stage, made in vulkan_accesses(access, view.resource.document.kind):
            named = tuple(filter(is_write, made)) if discards else made
            uses.append(
                Use(view.name, stage, named, layout, concurrent, partial, view.is_previous, **asdict(view.region))
            )
    return tuple(dict.fromkeys(uses))


def _require_lasting_results(tasks: Sequence[Lowered]) -> None:
    """What only a `once` task writes would be gone from a transient resource by the second frame."""
    writers: dict[bool, dict[str, str]] = {True: {}, False: {}}
    used_again = set()
    for lowered in tasks:
        for attachment, _ in lowered.attachments:
            view = attachment.view
            if view is None or view.kind == "domain" or view.resource.document.lifetime != "transient":
                continue
            if Access.WRITE in attachment.access:
                writers[lowered.document.once][view.name] = lowered.task.name
            if not lowered.document.once:
                used_again.add(view.name)
    for name in sorted(used_again & writers[True].keys() - writers[False].keys()):
        raise TaskError(writers[True][name], f"it runs once, and later frames need {name!r}: make that persistent")
