"""Theorems about the reference's own functions (docs/spec/theorems.md), which the model may not import."""

from syncproof_model import theorems as of_the_model
from syncproof_model.theorems import Theorem

from . import compiler, runtime

THEOREMS: tuple[Theorem, ...] = (
    *of_the_model.THEOREMS,
    runtime.a_wait_asks_for_what_the_plan_says,
    runtime.same_queue_elision_is_safe,
    runtime.merged_elision_is_safe,
    runtime.inherited_elision_is_safe,
    runtime.coverage_is_the_furthest_whole_wait,
    runtime.planned_waits_are_conserved,
    compiler.clocks_are_true_across_queues_and_frames,
    compiler.the_fewest_waits_meet_every_need,
)
"""All that `syncproof prove` proves."""
