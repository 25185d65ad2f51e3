"""What the checker does only for large inputs gives the same verdicts when it is done for small ones too."""

import pytest

from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.streams import Attachment, Commands, Stream, SubpassDependency, Use
from syncproof_fuzz.streams.generate import right_program
from syncproof_fuzz.streams.mutations import mutated
from syncproof_model.fast import memory, walk
from syncproof_model.recordings import check_calls, shaders, witnesses
from syncproof_model.trace.findings import is_race
from tests.recordings.touches import trace_of
from tests.recordings.twins import BY_REGION, COPY_READ, DRAWN, FILLED, RAW, WAR, image, read
from tests.wording.findings import scenes

SCENES = list(scenes().values())


def outcome(lines):
    verdict = check_calls(lines)
    return verdict.proved, {found.rule for found in verdict.violations}


def hold(streams, monkeypatch):
    usual = list(map(outcome, streams))
    for module, name, value in (shaders, "_SMALLEST_TABLE", 1), (memory, "WIDE", 0), (walk, "_SHORTEST_SWEEP", 0):
        monkeypatch.setattr(module, name, value)
    assert list(map(outcome, streams)) == usual


@pytest.mark.parametrize("batch", range(16))
def test_on_the_scenes(batch, monkeypatch):
    hold([scene(wrong) for scene in SCENES[batch::16] for wrong in (False, True)], monkeypatch)


@pytest.mark.parametrize("batch", range(8))
def test_on_generated_programs(batch, monkeypatch):
    streams = []
    for choices in map(Seeded, range(10 * batch, 10 * batch + 10)):
        lines = right_program(choices, 6).lines
        streams += [lines, *(mutated(choices, lines)[1] for _ in range(3))]
    hold(streams, monkeypatch)


@pytest.mark.parametrize("batch", range(16))
def test_z3_confirms_the_first_race_from_its_slice_alone(batch, monkeypatch):
    for lines in (scene(True) for scene in SCENES[batch::16]):
        usual = check_calls(lines).violations
        monkeypatch.setattr(witnesses, "MOST_OPERATIONS", max(len(trace_of(lines)[0]) - 1, 0))
        sliced = check_calls(lines, "z3").violations
        assert [found.name for found in sliced] == [found.name for found in usual]
        assert [found.name for found in sliced[:1] if is_race(found.rule) and not found.witness] == []


@pytest.mark.parametrize("after", ["FRAGMENT_SHADER", "VERTEX_SHADER"])
def test_on_a_table_that_is_read_in_a_pass_with_a_barrier(after, monkeypatch):
    c = Commands(s := Stream())
    data, target = s.buffer(), Attachment(image(s))
    own = SubpassDependency(0, 0, DRAWN, DRAWN, BY_REGION)
    with c.render_pass([target], dependencies=[own]):
        c.draw(Use("STORAGE_BUFFER", "read", data))
        c.barrier(DRAWN, DRAWN, flags=BY_REGION, old=True)
    c.barrier(after, "CLEAR")
    c.fill(data)
    c.submit()
    assert outcome(s.lines)[1] == (set() if after == "FRAGMENT_SHADER" else {WAR})
    hold([s.lines], monkeypatch)


@pytest.mark.parametrize("shown", [False, True])
def test_on_a_row_of_like_barriers_of_which_only_the_last_follows_the_write(shown, monkeypatch):
    c = Commands(s := Stream())
    data = s.buffer()
    for _ in range(2):
        c.barrier(FILLED, COPY_READ, data)
    c.fill(data)
    if shown:
        c.barrier(FILLED, COPY_READ, data)
    read(c, data)
    c.submit()
    assert outcome(s.lines)[1] == (set() if shown else {RAW})
    hold([s.lines], monkeypatch)
