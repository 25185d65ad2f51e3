"""The real commands behind each step, and the barriers that a task needs inside itself."""

from collections.abc import Sequence

from syncproof.vulkan.resources import Buffer, Image
from syncproof_conformance.replay.bench import Probe
from syncproof_conformance.replay.probes import attachments, buffers, images, structures
from syncproof_conformance.replay.script import Step
from syncproof_model.documents import Region
from syncproof_model.documents.ranges import Span, Spans, common_spans

Subject = Buffer | Image | structures.Structure


def add_commands(probe: Probe, subject: Subject, earlier: Sequence[Step]) -> None:
    """Add a step's commands. `earlier` are its task's steps so far on the same subject.

    Most steps need no barrier. One that conflicts with an earlier step follows it. One whose command does more than was
    declared, or something else, is tied to the declared stages on both sides, so that the plan's dependencies chain on.
    """
    step, commands = probe.step, probe.commands
    memory = memory_of(subject)
    for other in earlier if step.first_kind[0] != "HOST" else ():
        for common in common_spans(_touched(step), _touched(other)) if step.write or other.write else ():
            commands.barrier(memory, _region(subject, common), other.kinds, step.kinds)
    tied = () if step.kinds <= step.declared else _touched(step)
    for span in tied:
        commands.barrier(memory, _region(subject, span), [(stage, "NONE") for stage, _ in step.declared], step.kinds)
    if isinstance(subject, Buffer):
        buffers.add_commands(probe, subject)
    elif isinstance(subject, structures.Structure):
        structures.add_commands(probe, subject)
    elif any("ATTACHMENT" in access for _, access in step.kinds):
        attachments.add_commands(probe, images.Layers.of(subject, step))
    else:
        images.add_commands(probe, images.Layers.of(subject, step))
    for span in tied:
        commands.barrier(memory, _region(subject, span), step.kinds, step.declared)


def memory_of(subject: Subject) -> Buffer | Image:
    """What a barrier names."""
    return subject.buffer if isinstance(subject, structures.Structure) else subject


def _region(subject: Subject, span: Span) -> Region:
    if isinstance(subject, Image):
        return images.Layers.at(subject, span).region
    return Region(bytes=(span[0], span[1] - span[0])) if isinstance(subject, Buffer) else Region()


def _touched(step: Step) -> Spans:
    return (step.span, step.rewritten) if step.rewritten else (step.span,)
