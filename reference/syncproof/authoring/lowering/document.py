"""From what was declared to a graph document.

A transient image takes the best layout for each task. Any other stays in the resting layout, so that it is in a known
state wherever a frame may fail.
"""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from msgspec.structs import replace

from syncproof.authoring.commands.arrays import Readback, Upload
from syncproof.authoring.commands.interface import Callback
from syncproof.authoring.declaring.catalogue import Catalogue, free_name
from syncproof.authoring.declaring.tasks import DEFAULT_STAGES, Task
from syncproof.authoring.device.objects import RESTING_LAYOUT
from syncproof.authoring.errors import TaskError
from syncproof.authoring.lowering import sections
from syncproof.authoring.shaders.heads import Head
from syncproof.authoring.uses.access import Access, best_layout, capabilities, vulkan_accesses
from syncproof.authoring.uses.attachments import Attachment, Placed
from syncproof.authoring.uses.views import TaskResource, View
from syncproof.runtime import Callbacks, Generations, Token
from syncproof_model import documents
from syncproof_model.documents import Capability, Graph, Use, Version
from syncproof_model.documents.graph import ResourceKind
from syncproof_model.documents.ranges import common_spans
from syncproof_model.tables.accesses import is_write
from syncproof_model.tables.names import Mask


class Lowered(NamedTuple):
    """A task as it runs: all its attachments, those of sets and instanced structures too, each with its layout."""

    name: str
    document: documents.Task
    attachments: tuple[Placed, ...]
    capabilities: frozenset[str]
    """What its queue is sure to have, on any device."""
    callback: Callback
    observers: Callbacks
    generations: Sequence[Generations[Any]]
    head: Head | None
    switches: Sequence[tuple[str, bool]]
    reusable: bool
    on_host: bool
    zeroes: bool

    @property
    def written(self) -> list[View]:
        return [view for (view, access, _), _ in self.attachments if view and Access.WRITE in access]


def lower(graph: Catalogue, explicit_submit: bool) -> tuple[Graph, list[Lowered]]:
    entries, versions = _zeroing_first(graph)
    pairs = [(graph.tasks[entry.id], entry) for entry in entries]
    own = [task for task, _ in pairs if task.name not in graph.zeroing]
    shared = sections.shared_resources(own) if explicit_submit else set()
    if explicit_submit:
        pairs = _with_own_sections(graph, pairs, shared)
    sets = {name: _with_layouts(members.attachments, shared) for name, members in graph.sets.items()}
    switched = {members.name for task in own if task.switches for members in task.sets}
    tasks = [_lower_task(graph, task, entry, sets, shared) for task, entry in pairs]
    document = Graph(
        resources=tuple(
            replace(resource.document, sharing="concurrent")
            if resource in shared and not resource.source
            else resource.document
            for resource in graph.resources.values()
        ),
        tasks=tuple(task.document for task in tasks),
        name=graph.name,
        sets=tuple(documents.ResourceSet(name, _uses(placed, name in switched)) for name, placed in sets.items()),
        completions=tuple(graph.completions.values()),
        versions=versions,
    )
    return document, tasks


def _with_own_sections(
    graph: Catalogue, pairs: list[tuple[Task, documents.Task]], shared: set[TaskResource]
) -> list[tuple[Task, documents.Task]]:
    """Zeroing comes before the first section, and an image's first transition before the section that shares it."""
    result = [
        (task, entry if task.name in graph.zeroing else sections.in_section(entry, 2 * sections.section_of(entry) + 1))
        for task, entry in pairs
    ]
    for user, attachment in sections.preparations([task for task, _ in pairs], shared):
        assert attachment.view
        section = 2 * sections.section_of(user.document)
        task = Task(graph, free_name(graph.tasks, f"prepare {attachment.view.name}"), "general", None, section)
        task.attachments, task.callback = [attachment], lambda _: None
        result.insert(0, (task, task.document))
    return sorted(result, key=lambda pair: sections.section_of(pair[1]))


def _zeroing_first(graph: Catalogue) -> tuple[list[documents.Task], tuple[Version, ...]]:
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


def _lower_task(
    graph: Catalogue,
    task: Task,
    entry: documents.Task,
    sets: Mapping[str, list[Placed]],
    shared: Container[TaskResource],
) -> Lowered:
    on_host = task.kind == "host"
    if task.callback is None:
        raise TaskError(task.name, "it has no callback: use it as a decorator, or call `.executes`")
    if on_host and not any(attachment.view for attachment in task.attachments):
        raise TaskError(task.name, "a host task needs a buffer or a domain to use")
    if task.is_reusable and (on_host or task.generations or task.name in graph.staging):
        raise TaskError(task.name, "it has work to do on the host in every frame, so it cannot be reusable")
    if task.switches and (entry.once or entry.recovery):
        raise TaskError(task.name, "it does not run in every frame, so it cannot be switched")
    own = _with_layouts(task.attachments, shared)
    attachments = (*own, *(pair for members in task.sets for pair in sets[members.name]))
    needs = _needs(task, [attachment for attachment, _ in attachments])
    document = replace(entry, uses=_uses(own, bool(task.switches)), needs=tuple(sorted(needs)))
    pinned = graph.find_queue(document.queue).capabilities if document.queue else frozenset()
    if document.queue and (lacking := needs - pinned):
        raise TaskError(task.name, f"it needs {min(lacking)}, which the queue {document.queue} does not have")
    return Lowered(
        task.name,
        document,
        attachments,
        pinned | needs | {"transfer"},
        task.callback,
        _observers(task, graph.staging.get(task.name)),
        task.generations,
        task.head,
        task.switches,
        task.is_reusable and not entry.once,
        on_host,
        task.name in graph.zeroing,
    )


def _observers(task: Task, staged: Upload | Readback | None) -> Callbacks:
    """A readback, and an upload that runs once, hear of their task's acceptance before its user's observer does."""
    if staged is None or (isinstance(staged, Upload) and not task.document.once):
        return task.observers
    own, users = staged.finish if isinstance(staged, Upload) else staged.accepted, task.observers.accepted

    def accepted(token: Token) -> None:
        own(token)
        if users:
            users(token)

    return dataclasses.replace(task.observers, accepted=accepted)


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


def _with_layouts(declared: Sequence[Attachment], shared: Container[TaskResource]) -> list[Placed]:
    """No barrier runs inside a task, so where attachments of one image overlap and disagree, all settle on GENERAL."""
    if all(view and view.kind == "buffer" for view, _, _ in declared):
        return [(attachment, None) for attachment in declared]
    attachments = [*declared]
    for attachment in declared:
        if attachment.view and Access.WRITE not in attachment.access:
            attachments += [Attachment(view, attachment.access) for view in attachment.view.resource.instanced]
    images: dict[str, list[tuple[View, str]]] = defaultdict(list)
    for attachment in attachments:
        if attachment.view and attachment.view.kind == "image":
            images[attachment.view.name].append((attachment.view, best_layout(attachment.access)))
    if not images:
        return [(attachment, None) for attachment in attachments]

    def is_free(wishes: list[tuple[View, str]]) -> bool:
        agreed = all(a == b or not common_spans(u.spans, v.spans) for (u, a), (v, b) in combinations(wishes, 2))
        resource = wishes[0][0].resource
        return agreed and resource.document.lifetime in ("transient", "swapchain") and resource not in shared

    free = {name for name, wishes in images.items() if is_free(wishes)}

    def layout(attachment: Attachment) -> str | None:
        if attachment.view is None or attachment.view.name not in images:
            return None
        return best_layout(attachment.access) if attachment.view.name in free else RESTING_LAYOUT

    return [(attachment, layout(attachment)) for attachment in attachments]


def _uses(attachments: Iterable[Placed], switched: bool) -> tuple[Use, ...]:
    """A task that discards can read only what it wrote itself, so the document has just its writes.

    One that may be switched off discards nothing. The plan then keeps the contents for whoever comes next, and stays
    right without the task, since all its barriers and waits remain.
    """
    uses: list[Use] = []
    for (view, access, _), layout in attachments:
        if view is None:
            continue
        part, entry = view.region, view.resource.document
        uses += [
            Use(
                entry.id,
                stage,
                made,
                layout,
                concurrent,
                partial,
                view.is_previous,
                bytes=part.bytes,
                mips=part.mips,
                layers=part.layers,
                aspects=part.aspects,
            )
            for stage, made, concurrent, partial in _forms(access, entry.kind, switched)
        ]
    return tuple(dict.fromkeys(uses))


@functools.cache
def _forms(access: Access, kind: ResourceKind, switched: bool) -> list[tuple[str, Mask, bool, bool]]:
    """For each use that an access becomes: its stage and accesses, and whether it is concurrent or partial."""
    discards, concurrent = Access.DISCARD in access and not switched, Access.CONCURRENT in access
    partial = Access.WRITE in access and not (discards or concurrent)
    return [
        (stage, tuple(filter(is_write, made)) if discards else made, concurrent, partial)
        for stage, made in vulkan_accesses(access, kind)
    ]
