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
        "runtime.waits",
        "needs, self._coverage[step.queue],",
        "needs, {line: at for covered in self._coverage.values() for line, at in covered.items()},",
    ),
    Fault(
        "a-wait-is-inherited-from-a-rejected-submission",
        "runtime.waits",
        "        if frame.recovery:  #",
        "        self._coverage[step.queue] = elision.raised(self._coverage[step.queue], emitted)\n"
        "        if frame.recovery:  #",
    ),
    Fault("merged-waits-are-not-counted", "runtime.elision", "len(crossing) - len(distinct)\n", "0\n"),
    Fault("a-join-waits-for-nothing", "runtime.waits", "if step.packet.join:", "if False:"),
)
