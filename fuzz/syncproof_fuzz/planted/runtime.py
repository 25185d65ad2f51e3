"""Faults in the runtime: wrong elision, and wrong handling of rejected submissions."""

from .plant import Fault

RUNTIME_FAULTS = (
    Fault(
        "waits-on-the-own-queue-are-always-elided",
        "runtime.elision",
        "barriers_suffice and need.wait.queue == queue",
        "need.wait.queue == queue",
    ),
    Fault("merging-keeps-the-first-value", "runtime.elision", "kept.whole and kept.moment >= other.moment", "True"),
    Fault("any-earlier-wait-is-inherited", "runtime.elision", " and reached >= need.moment", ""),
    Fault(
        "stage-limited-waits-are-inherited",
        "runtime.elision",
        " for need in emitted if need.whole}",
        " for need in emitted}",
    ),
    Fault(
        "a-wait-is-inherited-from-the-frame-before",
        "runtime.elision",
        "reached >= need.moment",
        "reached[1] >= need.moment[1]",
    ),
    Fault(
        "all-queues-share-their-coverage",
        "runtime.transaction",
        "program.coverage[queue] = elision.raised(program.coverage[queue], emitted)",
        "program.coverage = dict.fromkeys(program.coverage, elision.raised(program.coverage[queue], emitted))",
    ),
    Fault(
        "a-wait-is-inherited-from-a-rejected-submission",
        "runtime.transaction",
        "emitted: Sequence[Need], counts: Counts) -> None:\n        if self._program.journal:",
        "emitted: Sequence[Need], counts: Counts) -> None:\n"
        "        self._program.coverage[step.queue] = elision.raised(self._program.coverage[step.queue], emitted)\n"
        "        if self._program.journal:",
    ),
    Fault("merged-waits-are-not-counted", "runtime.elision", "len(crossing) - len(distinct)\n", "0\n"),
    Fault("a-join-waits-for-nothing", "runtime.program", "if step.packet.join:", "if False:"),
)
