"""Theorems about the z3 engine's definitions and the lowering of recordings (docs/spec/theorems.md)."""

from . import aliasing, cells, data, lowerings, order, progress
from .proving import Counterexample, Proof, Report, Theorem, prove

THEOREMS: tuple[Theorem, ...] = (
    order.moments_separate_exactly_the_unchained,
    order.subpasses_stand_in_their_queue,
    data.hazard_free_plans_give_list_order,
    data.every_hazard_has_a_bad_execution,
    data.the_nearest_conflicts_are_examined,
    order.transitive_reduction_keeps_every_order,
    order.forgetting_finished_work_hides_no_hazard,
    cells.contents_are_lost_exactly_when_a_device_may_lose_them,
    cells.paired_transfers_keep_contents,
    cells.an_unordered_acquire_is_refused,
    cells.at_most_one_owner,
    aliasing.synchronized_hand_over_keeps_contents,
    cells.a_few_frames_stand_for_all,
    progress.accepted_tokens_cannot_deadlock,
    progress.recovery_follows_all_accepted_work,
    lowerings.fences_and_semaphores_order_what_vulkan_says,
    lowerings.the_lowering_forgets_only_behind_the_host,
    lowerings.events_order_what_vulkan_says,
    lowerings.render_passes_order_what_vulkan_says,
)

__all__ = ["THEOREMS", "Counterexample", "Proof", "Report", "Theorem", "prove"]
