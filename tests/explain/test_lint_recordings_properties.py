"""Lint's advice on generated programs, made in their calls and judged afresh. It must hold for the unseen too."""

import json
import random
from collections import Counter

import pytest

from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.streams.generate import right_program
from syncproof_fuzz.streams.mutations import name_of
from syncproof_model.documents import encode
from syncproof_model.lint.calls import Frames, Study, read_excerpt
from syncproof_model.recordings import check_calls
from tests.explain.streams import edited, linted, saved

SEEDS = range(60)
_WORK = ("vkCmdCopy", "vkCmdFill", "vkCmdDispatch", "vkCmdDraw", "vkCmdClear", "vkCmdBlit")


def program(seed):
    """Long ones give more advice. The few of that length that are not proved give way to another."""
    stream = right_program(Seeded(seed), 16)
    stream.wait_idle()
    return stream.lines if check_calls(stream.lines).proved else program(seed + 1000)


def assert_right(lines, advice, engine="fast"):
    verdict = check_calls(edited(lines, advice), engine=engine)
    assert verdict.proved, (verdict.violations, verdict.unchecked, advice)


@pytest.fixture
def chains_alone(monkeypatch):
    """Without the engine's last word, which would hide a chain that is not real."""
    monkeypatch.setattr(Study, "_hold", lambda *_: True)


@pytest.mark.parametrize("seed", SEEDS)
def test_all_advice_together_leaves_the_program_right(seed, tmp_path, chains_alone):
    lines = program(seed)
    assert_right(lines, linted(lines, tmp_path).advice, "fast" if seed % 10 else "z3")


def test_the_programs_get_every_kind_of_advice(tmp_path):
    kinds = Counter(item.kind for seed in range(40) for item in linted(program(seed), tmp_path).advice)
    assert set(kinds) == {"needless-barrier", "needless-wait", "needless-dependency", "wide-mask"}


@pytest.mark.parametrize("seed", SEEDS)
def test_advice_holds_for_a_command_that_is_not_understood(seed, tmp_path):
    lines = program(seed)
    hidden = json.loads(encode(lines))
    for line in random.Random(seed).sample(
        work := [each for each in hidden if name_of(each).startswith(_WORK)], min(len(work), 1)
    ):
        line["function"]["name"] = "vkCmdFromTheFuture"
    assert_right(lines, linted(hidden, tmp_path).advice)


@pytest.mark.parametrize("seed", SEEDS)
def test_advice_holds_for_what_follows_the_end(seed, tmp_path):
    lines = program(seed)
    ends = [n for n, line in enumerate(lines) if name_of(line).startswith(("vkQueue", "vkWait"))]
    end = random.Random(seed).choice(ends) + 1
    later = {json.dumps(line["function"]["args"].get("pSubmits")) for line in lines[end:]}
    advice = linted(lines[:end], tmp_path).advice
    recorded_in = {line["index"]: line["function"]["args"].get("commandBuffer") for line in lines[1:]}
    # A command buffer that is submitted again after the end is another run, of which lint says nothing.
    if not any(
        f" {recorded_in[call]}" in text for item in advice for call in item.calls for text in later if recorded_in[call]
    ):
        assert_right(lines, advice)


@pytest.mark.parametrize("seed", range(100))
def test_advice_on_one_frame_holds_for_the_others(seed, tmp_path):
    lines = program(seed)
    count = read_excerpt(saved(lines, tmp_path / "whole.jsonl")).frame_count
    for frame in range(1, count + 1):
        assert_right(lines, linted(lines, tmp_path, Frames(frame, frame)).advice)
