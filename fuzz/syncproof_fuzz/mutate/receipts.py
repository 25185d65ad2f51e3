"""Mutations of receipts: what a runtime could have done wrongly, or reported wrongly."""

from msgspec.structs import replace

from syncproof_model.documents import Counts, Event, Receipt, Submission, Wait

from .base import Subject, named

Mutating = Subject[Receipt]


def miscount(subject: Mutating) -> Receipt:
    (path, counts), field = subject.any(Counts), subject.pick(Counts.__struct_fields__)
    return subject.put((*path, field), getattr(counts, field) + 1)


def elide_wait(subject: Mutating) -> Receipt:
    """One emitted wait is called inherited. The counts still add up."""
    path, submission = subject.any(Submission, lambda submission: submission.waits and submission.counts.emitted)
    gone, counts = subject.choices.below(len(submission.waits)), submission.counts
    waits = submission.waits[:gone] + submission.waits[gone + 1 :]
    counts = replace(counts, emitted=counts.emitted - 1, inherited=counts.inherited + 1)
    return subject.put(path, replace(submission, waits=waits, counts=counts))


def lower_emitted_wait(subject: Mutating) -> Receipt:
    path, wait = subject.any(Wait, lambda wait: wait.value)
    return subject.put((*path, "value"), wait.value - 1)


def limit_emitted_wait(subject: Mutating) -> Receipt:
    return subject.put((*subject.any(Wait)[0], "stages"), ("COPY",))


def flip_acceptance(subject: Mutating) -> Receipt:
    path, submission = subject.any(Submission)
    return subject.put((*path, "accepted"), not submission.accepted)


def submit_twice(subject: Mutating) -> Receipt:
    path, submission = subject.any(Submission, lambda submission: submission.accepted and not submission.recovery)
    return subject.put(path, submission, submission)


def drop_submission(subject: Mutating) -> Receipt:
    return subject.put(subject.any(Submission)[0])


def swap_submissions(subject: Mutating) -> Receipt:
    submissions = list(subject.document.submissions)
    position = subject.pick(range(1, len(submissions)))
    submissions[position - 1 : position + 1] = submissions[position], submissions[position - 1]
    return replace(subject.document, submissions=tuple(submissions))


def skip_a_state(subject: Mutating) -> Receipt:
    return subject.put(subject.any(Event, lambda event: event.state == "accepting")[0])


MUTATIONS = named(
    {
        miscount: ("receipt",),
        elide_wait: None,
        lower_emitted_wait: None,
        limit_emitted_wait: None,
        flip_acceptance: None,
        submit_twice: ("receipt",),
        drop_submission: None,
        swap_submissions: None,
        skip_a_state: ("receipt",),
    }
)
