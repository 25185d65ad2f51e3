"""The theorems hold, can fail, and are about the code that runs."""

import inspect
import json
import textwrap
from pathlib import Path

import pytest

from benchmarks.mutation.proofs import GROUPS
from syncproof.compiler.optimizations import elision as compiler
from syncproof.runtime import elision as runtime
from syncproof_conformance.theorems import THEOREMS
from syncproof_model.documents import Unavailable
from syncproof_model.recordings import passes, queues, submissions
from syncproof_model.smt import caches, cell_state, definitions, moments, pairs
from syncproof_model.smt.logic import equal, no, total
from syncproof_model.theorems import paths, prove
from syncproof_model.theorems.paths import claim_of_code, value_of
from syncproof_model.theorems.proving import Claim, induction, invariant, theorem
from syncproof_model.theorems.symbols import at_most, less
from syncproof_tools.cli import main
from syncproof_tools.cli import prove as prove_command

BY_NAME = {subject.name: subject for subject in THEOREMS}


def run_prove(capsys, *options):
    with pytest.raises(SystemExit) as stopped:
        main(["prove", *options])
    return stopped.value.code, "".join(capsys.readouterr())


def test_every_theorem_is_proved_and_fails_when_weakened(capsys):
    status, output = run_prove(capsys, "--json")
    report = json.loads(output)
    assert (status, report["ok"], len(report["theorems"])) == (0, True, len(THEOREMS))
    for proof in report["theorems"]:
        assert proof["sentence"] and proof["scope"] and proof["claims"] and not proof["vacuous"]
        assert proof["counterexamples"]
        assert all(example["breaks"] in proof["claims"] and example["values"] for example in proof["counterexamples"])


def test_theorems_are_chosen_by_name_or_group(capsys):
    status, output = run_prove(capsys, "progress", "at_most_one_owner")
    assert (status, output.splitlines()[-1]) == (0, "3 of 3 theorems proved, 0 of them with a bound.")
    status, output = run_prove(capsys, "progres")
    assert status == 2 and "progress" in output


CONTENTS = "contents_are_lost_exactly_when_a_device_may_lose_them"
FENCES = "fences_and_semaphores_order_what_vulkan_says"
EDITS = [
    (cell_state, "may_acquire", "has_value(state.pending, transfer)", "True", "an_unordered_acquire_is_refused"),
    (cell_state, "take", "surely(NO_RELEASE)", "state.pending", CONTENTS),
    (cell_state, "write_through_alias", "surely(ALIASED_LAYOUT)", "state.layout", CONTENTS),
    (definitions, "supersedes", "conflict(between, later)", "True", "hazard_free_plans_give_list_order"),
    (definitions, "supersedes", "conflict(between, later)", "False", "every_hazard_has_a_bad_execution"),
    (definitions, "is_stale", "both(", "either(", "every_hazard_has_a_bad_execution"),
    (pairs, "to_examine", "yield nearest", "yield []", "the_nearest_conflicts_are_examined"),
    (moments, "Moment._run", "followed, met)", "followed)", FENCES),
    (submissions, "submit_signal", "Open(step, EVERYTHING)", "Open(step, signalled(('COPY',)))", FENCES),
    (queues, "Queues.learn", "if not self._holding", "if True", "the_lowering_forgets_only_behind_the_host"),
    (caches, "Caches._first_sides", "time=each.time", "time=event.time", "events_order_what_vulkan_says"),
    (passes, "_open", "_track(src)", "0", "render_passes_order_what_vulkan_says"),
    (runtime, "own_queue_elides", "barriers_suffice and ", "", "same_queue_elision_is_safe"),
    (runtime, "subsumes", "kept.whole and ", "", "merged_elision_is_safe"),
    (runtime, "inherits", "reached is not None and reached >= need.moment", "True", "inherited_elision_is_safe"),
    (runtime, "raised", " if need.whole", "", "inherited_elision_is_safe"),
    (runtime, "for_signal", " and not early", "", "inherited_elision_is_safe"),
    (runtime, "remembered", "need.whole and ", "", "coverage_is_the_furthest_whole_wait"),
    (compiler, "carried", "min(", "max(", "clocks_are_true_across_queues_and_frames"),
    (compiler, "_bring", ">= position", ">= position - 1", "the_fewest_waits_meet_every_need"),
]


@pytest.mark.parametrize(("module", "name", "old", "new", "subject"), EDITS, ids=[edit[1] for edit in EDITS])
def test_an_edit_to_the_code_that_runs_refutes_a_theorem(monkeypatch, module, name, old, new, subject):
    function = eval(name, vars(module))
    source, edited = textwrap.dedent(inspect.getsource(function)), {}
    assert old in source
    exec(source.replace(old, new), vars(module), edited)
    monkeypatch.setattr(function, "__code__", edited[function.__name__].__code__)
    assert prove(BY_NAME[subject]).refuted


@theorem("any number", bound="none at all")
def is_false(m):
    """Every number is positive."""
    yield Claim("positive", [], less(0, m.integer("number")))


@theorem("any number")
def is_vacuous(m):
    """A number below itself is anything."""
    number = m.integer()
    yield Claim("anything", [less(number, number)], False)


@theorem("any number", idle="a rule that plays no part")
def has_an_idle_premise(m):
    """No number is below itself."""
    number = m.integer()
    yield Claim("irreflexive", [m.unless("idle", less(0, number))], no(less(number, number)))


@theorem("any count")
def starts_wrong(m):
    """A count from 0 is always positive."""
    count = m.integer("count")
    yield from invariant("positive", lambda n: less(0, n), 0, count, total(count, 1))


@theorem("any pair")
def has_no_base_case(m):
    """What passes from pair to pair holds of all."""
    yield from induction(m, "falsehood", lambda *_: True, lambda *_: False, m.integer("a"), m.integer("b"))


@theorem("any number")
def fails_on_one_path(m):
    """Every number is in a table."""
    number = m.integer("number")
    yield claim_of_code(
        m,
        "found",
        [at_most(3, number, 5)],
        lambda path: {path.number(3): True, path.number(5): True}[path.number(number)],
    )


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (is_false, 'false: counterexample to "positive" (number = '),
        (is_false, "bound: none at all"),
        (is_vacuous, "premises cannot hold: anything"),
        (has_an_idle_premise, "z3 finds no counterexample"),
        (starts_wrong, "positive: at the start"),
        (has_no_base_case, "falsehood: for neighbours"),
        (fails_on_one_path, "(number = 4)"),
    ],
)
def test_a_bad_theorem_fails_the_command(monkeypatch, capsys, subject, words):
    monkeypatch.setattr(prove_command, "THEOREMS", (subject, BY_NAME["at_most_one_owner"]))
    status, output = run_prove(capsys, "--fail-fast")
    assert status == 1
    assert words in output
    assert "0 of 2 theorems proved" in output


def test_code_computes_with_unknowns_as_with_integers():
    @theorem("any two numbers")
    def distance(m):
        a, b = m.integer(), m.integer()

        def holds(path):
            x, y = path.numbers([a, b])
            low, high = sorted([x, y])
            return equal(value_of(high - low), value_of(x - y if y <= x else 1 - (1 + 2 * x - x) + y))

        yield claim_of_code(m, "either way", [], holds)

    assert prove(distance).ok


def test_code_with_too_many_paths_gets_no_verdict(monkeypatch):
    monkeypatch.setattr(paths, "_MOST_PATHS", 3)
    with pytest.raises(Unavailable, match="more than 3 paths"):
        prove(BY_NAME["merged_elision_is_safe"])


def test_the_mutation_benchmark_names_files_and_theorems_that_exist():
    named = {group for groups in GROUPS.values() for group in groups.split()}
    assert named <= {subject.group for subject in THEOREMS}
    files = {Path(module.__file__).resolve() for module in (definitions, cell_state, runtime, compiler)}
    assert {Path(__file__).resolve().parents[2] / path for path in GROUPS} == files
