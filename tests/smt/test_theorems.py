"""The theorems hold, can fail, and rest on the definitions that the engine uses."""

import inspect
import json

import pytest

from syncproof_conformance.cases import load_cases
from syncproof_fuzz.streams import Attachment, Commands, Stream, Subpass, Use
from syncproof_model import smt, theorems
from syncproof_model.documents import Region, Repeat, Resource
from syncproof_model.documents.ranges import spans_of
from syncproof_model.recordings import check_calls
from syncproof_model.smt import cell_state, definitions
from syncproof_model.smt.cell_state import DEFINED
from syncproof_model.smt.definitions import Frontier
from syncproof_model.smt.logic import both, either, no, surely
from syncproof_model.theorems import THEOREMS, prove
from syncproof_model.theorems.proving import Claim, theorem
from syncproof_model.theorems.symbols import less
from syncproof_tools.cli import main
from tests.model.plans import COPY_IN, LOAD, STORE, barrier, buffer, graph, on_one_queue, use

READS_NOTHING = graph([buffer("b")], read=use("b", LOAD)), on_one_queue("read", repeat=Repeat(1))
UNSEEN_BEHIND_A_READ = (
    graph([buffer("b")], write=use("b", COPY_IN), read=use("b", LOAD), update=use("b", f"{STORE}|UNIFORM_READ")),
    on_one_queue("write", barrier("b", COPY_IN, LOAD), "read", barrier("b", LOAD, LOAD), "update"),
)
PLANS = [(case.graph, case.plan, case.receipt) for case in load_cases()] + [READS_NOTHING, UNSEEN_BEHIND_A_READ]
RIGHT = {name: function for module in (definitions, cell_state) for name, function in vars(module).items()}


def without_chains(operation, frontiers):
    if operation.first_scope:
        frontiers = {stage: Frontier(True, frontier.done) for stage, frontier in frontiers.items()}
    return RIGHT["may_happen"](operation, frontiers)


def unchanged(state, *_):
    return state


BROKEN = {
    definitions: {
        "may_happen": without_chains,
        "advance": lambda stage, frontier, command: RIGHT["advance"](stage, Frontier(), command),
        "fork": lambda queue: Frontier(),
        "join": lambda queue, subpasses: Frontier(queue.open),
        "leaves_unflushed": lambda dependency, happened, kind: no(happened),
        "has_shown": lambda dependency, happened, kind: happened,
        "overtakes": lambda first, second: False,
        "is_stale": either,
        "conflict": lambda a, b: both(a.writes, RIGHT["conflict"](a, b)),
        "supersedes": lambda between, later: True,
    },
    cell_state: {
        "when": lambda condition, then, otherwise: then if condition is True else otherwise,
        "is_released": lambda state: True,
        "is_owned_by_another": lambda state, family: False,
        "spoil": unchanged,
        "take": unchanged,
        "write": unchanged,
        "transition": unchanged,
        "release": unchanged,
        "may_acquire": lambda state, transfer: False,
        "acquire": unchanged,
        "write_through_alias": unchanged,
        "forget": lambda state: state._replace(contents=surely(DEFINED + 1)),
    },
}


@pytest.fixture(scope="module")
def verdicts():
    return list(judge_all())


def judge_all():
    yield check_calls(pass_between_barriers(), "z3").ok
    yield from (smt.is_right(*documents) for documents in PLANS)


def pass_between_barriers():
    stream = Stream()
    commands, target, data = Commands(stream), stream.image().at(layout="GENERAL"), stream.buffer(4096)
    commands.barrier("", "ALL_COMMANDS:MEMORY_READ|MEMORY_WRITE", target, ("UNDEFINED", "GENERAL"))
    commands.copy(data, source := stream.buffer(4096))
    commands.barrier("COPY:TRANSFER_WRITE", "FRAGMENT_SHADER:SHADER_READ")
    with commands.render_pass([Attachment(target)], [Subpass([0])]):
        commands.draw(Use("STORAGE_BUFFER", "write", data), Use("STORAGE_BUFFER", "read", source))
    commands.barrier("FRAGMENT_SHADER", "COPY")
    commands.copy(stream.buffer(4096), source)
    commands.submit()
    return stream.lines


def run_prove(capsys, *options):
    with pytest.raises(SystemExit) as stopped:
        main(["prove", *options])
    return stopped.value.code, capsys.readouterr().out


def test_every_theorem_is_proved_and_fails_when_weakened(capsys):
    status, output = run_prove(capsys, "--json")
    report = json.loads(output)
    assert (status, report["ok"], len(report["theorems"])) == (0, True, len(THEOREMS))
    for proof in report["theorems"]:
        assert proof["sentence"] and proof["scope"] and proof["claims"] and not proof["vacuous"]
        assert proof["counterexamples"]
        assert all(example["breaks"] in proof["claims"] and example["values"] for example in proof["counterexamples"])


@pytest.mark.parametrize(
    ("module", "name"), [(m, name) for m in BROKEN for name in BROKEN[m]], ids=lambda x: str(x)[:24]
)
def test_breaking_a_definition_breaks_a_proof_and_the_engine(monkeypatch, verdicts, module, name):
    monkeypatch.setattr(module, name, BROKEN[module][name])
    assert not all(prove(subject).ok for subject in THEOREMS)
    assert any(now != before for now, before in zip(judge_all(), verdicts, strict=True))


@pytest.mark.parametrize("module", BROKEN, ids=["definitions", "cell_state"])
def test_no_definition_escapes_that_test(module):
    functions = inspect.getmembers(module, inspect.isfunction)
    assert {name for name, function in functions if function.__module__ == module.__name__} == set(BROKEN[module])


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


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (is_false, 'false: counterexample to "positive" (number = '),
        (is_false, "bound: none at all"),
        (is_vacuous, "premises cannot hold: anything"),
        (has_an_idle_premise, "z3 finds no counterexample"),
    ],
)
def test_a_bad_theorem_fails_the_command(monkeypatch, capsys, subject, words):
    monkeypatch.setattr(theorems, "THEOREMS", (subject,))
    status, output = run_prove(capsys)
    assert status == 1
    assert words in output
    assert "0 of 1 theorems proved" in output


def test_subresources_are_numbered_as_the_theorem_on_ranges_assumes():
    image = Resource("i", "image", format="D24_UNORM_S8_UINT", extent=(8, 8, 1), mips=3, layers=5)
    number = (1 * 3 + 2) * 5 + 4
    assert spans_of(image, Region(aspects=("STENCIL",), mips=(2, 1), layers=(4, 1))) == ((number, number + 1),)
