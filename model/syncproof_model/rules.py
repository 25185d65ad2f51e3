"""The catalogue of rules: each one's stable name, normative sentence and anchor in the Vulkan specification."""

from typing import NamedTuple


class Rule(NamedTuple):
    name: str
    anchor: str
    sentence: str
    strict_reading: bool = False
    """The specification is unclear here, and the rule takes the stricter of its readings."""


_SCOPES = "synchronization-dependencies-access-scopes"
_TRANSITIONS = "synchronization-image-layout-transitions"
_ACQUIRE = "synchronization-queue-transfers-acquire"
_ALIASING = "resources-memory-aliasing"
_SUBMISSION = "commandbuffers-submission"
_ORDER = "synchronization-submission-order"

_CATALOGUE = (
    Rule(
        "hazard.read-after-write",
        _SCOPES,
        "A write must be made available, and then visible, to a later read of the same memory.",
    ),
    Rule("hazard.write-after-read", _SCOPES, "A read must execute before a later write of the same memory."),
    Rule(
        "hazard.write-after-write",
        _SCOPES,
        "A write must be made available before a later write of the same memory.",
    ),
    Rule(
        "hazard.write-not-visible",
        _SCOPES,
        "Unless a read lies between them, a write must be made visible to a later write, and not only available.",
        strict_reading=True,
    ),
    Rule(
        "hazard.semaphore-scope",
        _SCOPES,
        "A semaphore flushes and shows only accesses in its own stages, so a barrier that extends it to another stage "
        "must name the access.",
        strict_reading=True,
    ),
    Rule(
        "hazard.signal-order",
        "synchronization-signal-operation-order",
        "A dependency must not rely on a stage-limited signal following an earlier, wider signal of its queue.",
        strict_reading=True,
    ),
    Rule("order.reversed", "synchronization-dependencies", "Conflicting tasks must execute in list order."),
    Rule(
        "order.after",
        _ORDER,
        "A task must follow each task in its `after`: by submission order on one queue, or by signals and waits.",
    ),
    Rule(
        "order.completion",
        "synchronization-semaphores-waiting",
        "A task must follow a wait that meets each completion in its `awaits`.",
    ),
    Rule(
        "layout.use",
        "resources-image-layouts",
        "A subresource must be in the layout that its use names, or else in one that allows the use's accesses.",
    ),
    Rule("layout.old", _TRANSITIONS, "A transition's old layout must be `UNDEFINED` or the subresource's layout."),
    Rule("layout.discarded", _TRANSITIONS, "A transition from `UNDEFINED` must not discard contents that are needed."),
    Rule(
        "layout.final",
        "resources-image-layouts",
        "An image must end each frame in its `final` layout, and be presented in `PRESENT_SRC`.",
    ),
    Rule(
        "ownership.not-owned",
        "synchronization-queue-transfers",
        "Needed contents of an exclusive resource must reach each family that uses them by a release and an acquire.",
    ),
    Rule(
        "ownership.unmatched",
        _ACQUIRE,
        "An acquire must have exactly the range, families and layouts of a release that is still pending.",
    ),
    Rule("ownership.unordered", _ACQUIRE, "A release must execute before its acquire."),
    Rule(
        "ownership.early", "VUID-vkQueueSubmit2-commandBuffer-03879", "A release must be submitted before its acquire."
    ),
    Rule("ownership.final", "resources-sharing", "An exclusive resource must end each frame in its `final` family."),
    Rule(
        "ownership.handoff",
        _ACQUIRE,
        "A handed-over range must come from a queue of its source family, and be acquired on the queue that it names.",
    ),
    Rule(
        "queue.capability",
        "devsandqueues-queueprops",
        "A task must run on a queue with its `needs` and a command for each of its stages; a host task, on the host.",
    ),
    Rule(
        "queue.stage",
        "synchronization-pipeline-stages-supported",
        "A barrier, wait or signal must name only stages that its queue supports.",
    ),
    Rule("queue.pin", "devsandqueues-queues", "A task that names a `queue` must run on it."),
    Rule(
        "timeline.never-signalled",
        "commandbuffers-submission-progress",
        "Some signal must reach the value of each wait, and a wait for outside work must name a completion's queue.",
    ),
    Rule("timeline.cycle", "commandbuffers-submission-progress", "No packet may wait, directly or not, for itself."),
    Rule(
        "timeline.not-rising",
        "synchronization-semaphores-signaling",
        "Each signal of a queue in a frame must have a greater value than the one before it, and than 0.",
    ),
    Rule(
        "alias.live", _ALIASING, "A write to shared memory must not destroy contents or a layout that an alias needs."
    ),
    Rule(
        "alias.hand-over",
        _ALIASING,
        "Conflicting accesses to shared memory through different resources need the dependencies of any hazard.",
    ),
    Rule("alias.span", _ALIASING, "A span must hold its resource: the bytes of a buffer, or the texels of an image."),
    Rule(
        "barrier.access",
        "synchronization-access-types-supported",
        "Each access of a barrier must be one that a stage on the same side can make.",
    ),
    Rule(
        "barrier.range",
        "synchronization-memory-barriers",
        "A barrier's range must be of its resource's form, not empty, and within bounds.",
    ),
    Rule(
        "barrier.layout",
        "synchronization-image-memory-barriers",
        "Layouts must come in pairs, on images only, suit their aspects, and lead to one that an image can enter.",
    ),
    Rule(
        "barrier.family",
        "synchronization-queue-transfers",
        "Families must come in pairs, on resources with memory, and include the family of the barrier's queue.",
    ),
    Rule(
        "barrier.host-stage",
        "VUID-VkImageMemoryBarrier2-srcStageMask-03854",
        "A barrier between two families must not name `HOST`, nor a transition from a layout that the host cannot use.",
    ),
    Rule("plan.missing", _SUBMISSION, "Each task must run in every frame that it belongs to."),
    Rule(
        "plan.repeated", _SUBMISSION, "A task must not run twice in a frame, nor in a frame that it does not belong to."
    ),
    Rule("plan.swapchain", "wsi-swapchain", "Each frame must acquire and present each swapchain image exactly once."),
    Rule("plan.join", _SUBMISSION, "A joining or recovery task must be in a packet that joins."),
    Rule("receipt.counts", _SUBMISSION, "A submission's counts must add up, and match its planned and emitted waits."),
    Rule("receipt.repeated", _SUBMISSION, "A packet must not be submitted again once it has been accepted."),
    Rule(
        "receipt.dependency",
        "commandbuffers-submission-progress",
        "A packet must not be accepted while one that it depends on stands rejected or is never accepted.",
    ),
    Rule(
        "receipt.unsafe",
        _SUBMISSION,
        "The accepted packets, in the order accepted and with only their emitted waits, must keep every other rule.",
    ),
    Rule(
        "receipt.join",
        _SUBMISSION,
        "An accepted joining packet must follow, in all stages, the highest accepted signal of every other queue.",
    ),
    Rule(
        "receipt.lifecycle",
        _SUBMISSION,
        "In each attempt, a task must move only by legal transitions, and end exactly once, accepted or discarded.",
    ),
    Rule("receipt.outcome", _SUBMISSION, "A task must end accepted if, and only if, its packet was accepted."),
)

_EVENTS = "synchronization-events"
_WAITING = "synchronization-semaphores-waiting"

_OF_RECORDINGS = (
    Rule(
        "layout.not-stored",
        "renderpass-store-operations",
        "A load or store operation that does not care must not drop contents that are read afterwards.",
    ),
    Rule(
        "event.race", _EVENTS, "An execution dependency must lead to each set or reset from the event's use before it."
    ),
    Rule("event.never-set", _EVENTS, "An event must be set, and not reset again, before a wait for it."),
    Rule(
        "event.mismatch",
        _EVENTS,
        "A wait must name the stages or the dependency of its event's set, in the same version.",
    ),
    Rule("event.other-queue", _EVENTS, "An event must be waited for on the queue that sets it."),
    Rule("semaphore.never-signalled", _WAITING, "Each wait needs a signal; for a binary semaphore, an earlier one."),
    Rule(
        "semaphore.reused", _WAITING, "A binary semaphore must be signalled again only after the wait for it has run."
    ),
    Rule(
        "semaphore.not-rising",
        "synchronization-semaphores-signaling",
        "Each signal of a timeline must follow the one before it, and have a greater value.",
    ),
    Rule(
        "barrier.in-pass",
        "synchronization-pipeline-barriers",
        "A barrier within a render pass must change no layout or owner, and in a subpass needs a self-dependency.",
    ),
    Rule("call.handle", "fundamentals-objectmodel-lifetime", "A call must name only objects that exist."),
    Rule("call.range", "fundamentals-validusage", "A command must keep within the bounds of its resources."),
    Rule("call.order", "commandbuffers-lifecycle", "Render passes must begin, advance and end in turn."),
)

_OF_DECLARED = (
    Rule("use.undeclared", _SCOPES, "A task must touch only those of the graph's resources that it declares."),
    Rule("use.access", _SCOPES, "A task must touch a resource only in the stages and accesses that it declares."),
    Rule("use.range", _SCOPES, "A task must keep within the bytes or subresources that it declares."),
    Rule("use.missing", _SUBMISSION, "Each task's label must be submitted once in every frame that it belongs to."),
    Rule("use.unmatched", "debugging-command-buffer-labels", "The labels and names must show the graph."),
)

RULES = {rule.name: rule for rule in (*_CATALOGUE, *_OF_RECORDINGS, *_OF_DECLARED)}
PLAN_RULES = tuple(rule.name for rule in _CATALOGUE)
"""Those that a plan or a receipt can break."""
