"""`syncproof explain`, as a user meets it."""

import pytest
from msgspec.structs import replace

from syncproof_model.documents import Repeat
from syncproof_model.rules import RULES
from tests.explain.scenes import CHAIN, HOSTILE, HOSTILE_NAMES, chain_plan, hostile_plan, save
from tests.model.plans import LOAD, STORE, barrier, on_one_queue, packet, plan


@pytest.fixture
def explain(syncproof):
    save(graph=CHAIN, plan=chain_plan([barrier("blurred", STORE, LOAD), barrier("spare", STORE, LOAD)]))

    def run(*arguments, status=0):
        ran = syncproof("explain", *arguments)
        assert ran.status == status, ran.err
        return ran.err if status else ran.out

    return run


def test_rules_are_listed_whole_or_by_group(explain):
    assert [line.split()[0] for line in explain().splitlines()] == list(RULES)
    assert {line.split(".")[0] for line in explain("layout").splitlines()} == {"layout"}


@pytest.mark.parametrize("name", ["hazard.signal-order", "signal-order", "hazard.signal-order:data:fill"])
def test_a_rule_comes_with_its_anchor_and_examples(explain, name):
    text, rule = explain(name), RULES["hazard.signal-order"]
    assert all(words in text for words in (rule.sentence, rule.anchor, "stricter", "Breaks it", "Keeps it"))


def test_a_task_names_what_it_follows_and_precedes(explain):
    assert explain("graph", "--task", "blur").splitlines()[:4] == [
        "'blur' must follow:",
        "  'fill': read-after-write on 'data' bytes [0, 64]",
        "It must directly precede:",
        "  'read': read-after-write on 'blurred'",
    ]
    assert "'other' need not follow any task." in explain("graph")


def test_an_order_is_explained_by_a_path(explain):
    path = "  'fill' -> 'blur': read-after-write on 'data' bytes [0, 64]\n"
    path += "  'blur' -> 'read': read-after-write on 'blurred'\n"
    assert explain("graph", "--task", "read", "--follows", "fill") == f"'read' must follow 'fill':\n{path}"
    assert "not the other way round" in explain("graph", "--task", "fill", "--follows", "read")
    assert "may overlap" in explain("graph", "--task", "other", "--follows", "fill")


def test_a_queue_is_explained_by_what_forces_it_or_by_the_alternatives(explain):
    assert "so only 'gfx0' can run it" in explain("graph", "--task", "blur", "--topology", "single")
    text = explain("graph", "plan", "--task", "blur")
    assert "It runs on 'gfx0': it needs COMPUTE_SHADER, so 'gfx0', 'comp0', 'gfx1' can run it." in text
    assert text.count(" *") == 1

    pinned = replace(CHAIN, tasks=tuple(replace(task, queue="gfx0") for task in CHAIN.tasks))
    save(pinned=pinned, short=on_one_queue("fill"))
    assert "It runs on 'gfx0': it is pinned to 'gfx0'." in explain("pinned", "plan", "--task", "blur")
    assert "It runs on 'gfx1', although it is pinned" in explain("pinned", "plan", "--task", "fill")
    assert "never runs it" in explain("graph", "short", "--task", "blur")


@pytest.mark.parametrize("place", ["1.1.0", "1.1", "$.packets[1].commands[1].barriers[0]", "packets[1].commands[1]"])
def test_a_barrier_is_explained_by_what_breaks_without_it(explain, place):
    text = explain("graph", "plan", "--barrier", place)
    assert "hazard.read-after-write: 'blur'" in text.partition("Without")[2]


def test_a_needless_barrier_is_called_so(explain):
    assert "Nothing breaks without it" in explain("graph", "plan", "--barrier", "1.1.1")


def test_a_wait_is_explained_in_any_list_of_packets(explain):
    assert "hazard.read-after-write: 'fill'" in explain("graph", "plan", "--wait", "$.packets[1].waits[0]")
    save(repeating=replace(chain_plan(), repeat=Repeat(1, chain_plan().packets)))
    assert "in frame 1" in explain("graph", "repeating", "--wait", "repeat.1")


def test_in_a_wrong_plan_only_new_faults_are_laid_on_the_barrier(explain):
    save(wrong=chain_plan([barrier("blurred", STORE, LOAD), barrier()], waits=()))
    assert "'fill'" not in explain("graph", "wrong", "--barrier", "1.1.0")
    assert "wrong already" in explain("graph", "wrong", "--barrier", "1.1.1")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("hazard.read-after-wrte", "did you mean 'hazard.read-after-write'"),
        ("missing.json", "missing.json: cannot be read"),
        ("graph --task blurr", "graph: unknown task 'blurr'; did you mean 'blur'"),
        ("graph --task blur --follows blur", "the same task"),
        ("graph --follows blur", "needs --task"),
        ("graph --all-edges", "needs --dot"),
        ("--task blur", "needs a GRAPH"),
        ("graph --task blur --wait 1", "one question"),
        ("graph plan --topology single", "its own queues"),
        ("graph --task blur --topology discreet", "did you mean 'discrete'"),
        ("graph plan --barrier 1.0", "there is one at $.packets[1].commands[1].barriers[0]"),
        ("graph plan --barrier first", "not of the form"),
        ("graph plan --wait 0", "no wait at 0"),
    ],
)
def test_a_bad_question_says_what_is_wrong(explain, line, cause):
    assert cause in explain(*line.split(), status=2)


def test_no_name_reaches_the_terminal_as_a_control_character(explain):
    save(hostile=HOSTILE, wrong=hostile_plan(), empty=plan(packet("gfx0")))
    for text in (explain("hostile"), explain("hostile", "wrong", "--task", HOSTILE_NAMES[5])):
        assert text.replace("\n", "").isprintable()
