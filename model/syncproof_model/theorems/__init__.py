"""Theorems about the definitions that the z3 engine uses (docs/z3.md)."""

from . import aliasing, cells, data, elision, order, progress
from .proving import Counterexample, Proof, Report, Theorem, prove

THEOREMS: tuple[Theorem, ...] = (
    order.moments_separate_exactly_the_unchained,
    order.subpasses_stand_in_their_queue,
    data.hazard_free_plans_give_list_order,
    order.transitive_reduction_keeps_every_order,
    data.disjoint_ranges_never_conflict,
    cells.paired_transfers_keep_contents,
    cells.at_most_one_owner,
    elision.same_queue_elision_is_safe,
    elision.merged_elision_is_safe,
    elision.inherited_elision_is_safe,
    elision.planned_waits_are_conserved,
    progress.accepted_tokens_cannot_deadlock,
    progress.recovery_follows_all_accepted_work,
    aliasing.synchronized_hand_over_keeps_contents,
    cells.a_few_frames_stand_for_all,
)

__all__ = ["THEOREMS", "Counterexample", "Proof", "Report", "Theorem", "prove", "prove_all"]


def prove_all() -> Report:
    proofs = tuple(map(prove, THEOREMS))
    return Report(all(proof.ok for proof in proofs), proofs)
