"""What a stream's commands touch, spelt out, so that a test can hold a lowering to the byte."""

import re

from syncproof_fuzz.streams import Commands, Stream
from syncproof_model.recordings import check_calls, judge_lines
from syncproof_model.recordings.findings import Findings
from syncproof_model.recordings.lowering import lower
from syncproof_model.trace import ops
from syncproof_model.waivers import Waivers

BENCHES = []
"""Every function so far that records on a bench, with its features."""


class Bench:
    """A stream with a command buffer, and the buffers `a`, `b` and `c` of 256 bytes."""

    def __init__(self, *features):
        self.stream = Stream(*features)
        self.a, self.b, self.c = (self.named(self.stream.buffer(), name) for name in "abc")
        self.commands = Commands(self.stream)
        self.record = self.commands.record

    def named(self, resource, name):
        self.stream.name(resource, name)
        return resource

    def image(self, name, *arguments, **more):
        return self.named(self.stream.image(*arguments, **more), name)

    def lines(self):
        if self.commands.is_open:
            self.commands.submit()
        return self.stream.lines

    def breaks(self):
        violations = check_calls(self.lines()).violations
        return [" ".join([found.rule, *re.findall(r"'[^']*'", found.message)]) for found in violations]

    def touches(self):
        """A line for each use of a named resource by a command, for each invalid call, and for what is unchecked."""
        trace, findings = trace_of(self.lines())
        names = {op.resource: op.about.name for op in trace if isinstance(op, ops.Create)}
        works = [op for op in trace if isinstance(op, ops.Work) and not op.step.part]
        lines = [_spelt(names[use.resource], use) for op in works for use in op.uses if names[use.resource]]
        verdict = findings.verdict()
        lines += [f"{found.rule}: {found.message} | {found.fix.text}" for found in verdict.violations]
        return lines + [f"unchecked {each.count}: {each.reason}" for each in verdict.unchecked]


def trace_of(lines):
    """With what the lowering finds by itself."""
    trace, findings = [], Findings(Waivers())

    def keep(*arguments):
        trace.extend(lower(*arguments))
        return iter(())

    judge_lines(lines, findings, "fast", 60, keep)
    return trace, findings


def _spelt(name, use):
    mode = use.mode
    spans = ",".join(f"{start}:{end}" for start, end in use.spans)
    certainty = "loose" if mode.loose else "bounded" if mode.assumes else ""
    return " ".join(filter(None, [f"{name}[{spans}]", mode.stage, *mode.access, mode.layout, certainty]))


def touching(*expected, features=(), breaks=None):
    """Makes a test of a function that records on a `Bench`. Call numbers are left out of messages.

    `breaks` is the whole verdict: each rule that is broken, with the names in its message.
    """

    def test_of(scene):
        BENCHES.append((scene, features))

        def test():
            bench = Bench(*features)
            scene(bench)
            found = [re.sub(r"call \d+", "call N", line) for line in bench.touches()]
            assert found == list(expected), "\n".join(found)
            assert breaks is None or bench.breaks() == breaks

        return test

    return test_of


def span(buffer, **more):
    """A `VkDeviceAddressRangeKHR`."""
    return {"address": buffer.address, "size": buffer.size, **more}
