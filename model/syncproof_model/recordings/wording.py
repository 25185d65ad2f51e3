"""Calls and resources, as a finding speaks of them."""

import re
from collections.abc import Hashable

from ..documents.ranges import Spans
from ..trace.findings import Party
from ..trace.ops import Create
from .steps import Description, Labels, Run, Step

_FRAME_NUMBER = re.compile(r"(?i)(?<=frame)[\W_]*\d+")


def describe(about: Description) -> str:
    if about.name:
        return f"the {about.kind} {about.name!r}"
    return f"the {about.kind} ({', '.join(filter(None, [about.shape, f'made by call {about.origin.index}']))})"


def resource_name(about: Description) -> str:
    """The same from run to run, and for each image of a swapchain."""
    if about.kind == "swapchain image":
        return "swapchain"
    return about.name or "-".join(filter(None, [about.kind, re.sub(r",? ", "-", about.shape)]))


def labels_of(step: Step, run: Run | None) -> Labels:
    outer = run.labels if run else ()
    return (*outer[: max(len(outer) - step.closed, 0)], *step.labels)


def call_name(step: Step, run: Run | None) -> str:
    """The same in every frame."""
    labels = (_FRAME_NUMBER.sub("", label) for label in labels_of(step, run))
    return "/".join([*labels, step.name + f".{step.part.replace(' ', '-')}" * bool(step.part)])


def describe_call(step: Step, run: Run | None = None, *details: str) -> str:
    labels = labels_of(step, run)
    facts = [*[f"call {step.index}"] * (step.index >= 0), *details, *([f"in {' > '.join(labels)!r}"] if labels else [])]
    part = f"the {step.part}{' operation' * ('transition' not in step.part)} of " if step.part else ""
    return f"{part}{step.name} ({', '.join(facts)})"


def describe_party(party: Party, *, with_queue: bool) -> str:
    if party.actor == "outside":
        return f"the presentation engine, until the signal of {describe_call(party.step)},"
    details = [f"{party.mode.stage} {'|'.join(party.mode.access)}"] if party.mode else []
    if party.effect and party.effect.new_layout and party.effect.old_layout != party.effect.new_layout:
        details.append(f"{party.effect.old_layout or 'any layout'} to {party.effect.new_layout}")
    if with_queue and party.actor != "present":
        details.append(f"on {party.queue.name}")
    own = f"the {party.actor} in " if party.effect and party.actor != "present" and not party.step.part else ""
    return own + describe_call(party.step, party.context, *details)


class CallWords:
    """For the z3 engine's witnesses."""

    def command(self, step: Step) -> str:
        return f"the {step.part} of {step.name}" if step.part else step.name

    def place(self, step: Step | None, context: Run | None, entry: int | None) -> str:
        if step is None:
            return ""
        submission = context and context.submission
        return f"call {step.index}" + (
            f", submitted by call {submission.index}" if submission and submission is not step else ""
        )

    def resource(self, resource: Create) -> str:
        return describe(resource.about)

    def part(self, resource: Create, spans: Spans) -> str:
        return str(resource.about.locate(spans))

    def identity(self, step: Step | None) -> Hashable:
        return step and call_name(step, None)
