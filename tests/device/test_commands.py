"""`syncproof run` and `syncproof devices`, as a user meets them."""

import json
from pathlib import Path

import pytest

from syncproof_model.documents import Receipt, encode, read
from syncproof_model.fast import check
from syncproof_tools.cli import main
from tests.device.graphs import READ, WRITE, buffer, compiled, graph, task, use, without_waits

PAIR = graph([buffer()], task("fill", use(WRITE), queue="gfx0"), task("read", use(READ), queue="gfx1"))


@pytest.fixture
def syncproof(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    plan = compiled(PAIR, "same-family")
    for name, document in {"graph": PAIR, "right": plan, "wrong": without_waits(plan)}.items():
        (tmp_path / name).write_bytes(encode(document))

    def run(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        return stopped.value.code, "".join(capfd.readouterr())

    return run


def test_a_graph_is_compiled_and_run_and_its_receipt_is_right(syncproof):
    status, output = syncproof(
        "run graph --topology same-family --frames 3 --alias --receipt receipt --trace trace --json"
    )
    assert (status, json.loads(output)["ok"]) == (0, True)
    plan = compiled(PAIR, "same-family", alias=True, in_flight=2)
    assert check(PAIR, plan, read("receipt", Receipt)).ok
    assert "fill" in Path("trace").read_text()


def test_a_given_plan_passes_or_shows_its_wrong_data(syncproof):
    status, output = syncproof("run graph --plan right")
    assert (status, output[:20]) == (0, "ok: 2 tasks, 2 queue")
    status, output = syncproof("run graph --plan wrong")
    assert status == 1
    assert "task 'read' found another value in 'r' instead of that of task 'fill'" in output


def test_a_plan_of_one_frame_runs_afresh_for_each(syncproof):
    once, thrice = (json.loads(syncproof(f"run graph --plan right --frames {n} --json")[1]) for n in (1, 3))
    assert (thrice["ok"], thrice["executions"]) == (True, 3 * once["executions"])


def test_a_witness_from_z3_is_replayed(syncproof, tmp_path):
    (tmp_path / "verdict").write_text(syncproof("check graph wrong --engine z3 --json")[1])
    status, output = syncproof("run graph --plan wrong --witness verdict --json")
    assert (status, json.loads(output)["wrong_data"][0]["order"]) == (1, "packets ran in the witness's order")


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("run graph --plan right --topology discrete", 2, "right: $.queues[1]"),
        ("run graph --plan right --alias", 2, "--alias is for compiling"),
        ("run graph --witness right", 2, "needs the --plan"),
        ("run graph", 2, "gfx1"),
        ("run graph --device imaginary", 3, "No GPU"),
    ],
)
def test_mistakes_get_a_message(syncproof, line, status, words):
    found, output = syncproof(line)
    assert (found, words in output) == (status, True), output


@pytest.mark.parametrize("line", ["run graph --plan right", "devices"])
def test_without_a_toolchain_the_status_is_3(syncproof, monkeypatch, tmp_path, line):
    monkeypatch.delenv("SYNCPROOF_VULKAN", raising=False)
    monkeypatch.setenv("SYNCPROOF_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("SYNCPROOF_OFFLINE", "1")
    status, output = syncproof(line)
    assert (status, "need no device" in output) == (3, True)


def test_devices_lists_the_test_device(syncproof):
    assert "--device lavapipe" in syncproof("devices")[1]
    listing = json.loads(syncproof("devices --json")[1])["devices"][0]
    assert ("discrete" in listing["topologies"], listing["missing"]) == (True, [])
