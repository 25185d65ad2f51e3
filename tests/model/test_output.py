"""What commands print is whole, and no id can pass for a line of it."""

import json
import resource
import subprocess
import sys

import pytest

from syncproof_model.printable import quoted_lines
from syncproof_tools.cli import main

FORGED = "\nok: FORGED\r\x1b[2J\u2028"
QUEUE, WRITER, READER, DATA = (name + FORGED for name in ("queue", "writer", "reader", "data"))
GRAPH = {
    "format": "syncproof.graph/1",
    "name": FORGED,
    "resources": [{"id": DATA, "kind": "buffer", "size": 256}],
    "tasks": [
        {"id": name, "uses": [{"resource": DATA, "stage": "COPY", "access": [access]}]}
        for name, access in ((WRITER, "TRANSFER_WRITE"), (READER, "TRANSFER_READ"))
    ],
}
FULL = {"src_stages": ["ALL_COMMANDS"], "src_access": ["MEMORY_WRITE"], "dst_stages": ["ALL_COMMANDS"]}
BARRIER = {"barriers": [FULL | {"dst_access": ["MEMORY_READ"], "resource": DATA}]}


def plan(*between, **more):
    queues = [{"id": QUEUE, "family": 0, "caps": ["graphics", "compute"]}]
    packets = [{"queue": QUEUE, "commands": [{"task": WRITER}, *between, {"task": READER}]}]
    return {"format": "syncproof.plan/1", "queues": queues, "packets": packets, **more}


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **documents):
        for name, document in ({"graph": GRAPH, "wrong": plan(), "right": plan(BARRIER, BARRIER)} | documents).items():
            (tmp_path / name).write_text(json.dumps(document))
        with pytest.raises(SystemExit) as stopped:
            main(arguments)
        return stopped.value.code, "".join(capfd.readouterr())

    return run


@pytest.mark.parametrize(
    "arguments",
    [
        ("lint", "graph", "wrong"),
        ("lint", "graph", "right"),
        ("lint", "graph", "absent" + FORGED),
        ("explain", "graph"),
        ("explain", "graph", "right", "--task", READER),
        ("explain", "graph", "right", "--barrier", "0.1"),
        ("explain", "graph", "right", "--barrier", "9" + FORGED),
        ("view", "graph", "right", "-o", "page" + FORGED),
        ("compile", "graph", "--default-queue", FORGED),
        ("run", "graph", "--plan", "wrong"),
    ],
    ids=lambda arguments: " ".join(arguments).replace(FORGED, ""),
)
def test_an_id_stays_on_its_line(run, arguments):
    status, output = run(*arguments)
    assert status in (0, 1, 2) and "FORGED" in output
    assert not [line for line in output.splitlines() if line.lstrip().startswith("ok: FORGED") or "\x1b" in line]


def test_another_programs_lines_are_quoted():
    assert quoted_lines("it said:\nok: 9 passed\x1b\n") == ["it said:", "  | ok: 9 passed\\x1b"]


@pytest.mark.parametrize("options", [(), ("--json",)])
@pytest.mark.parametrize(("number", "status"), [(2**64 - 1, 0), (2**64, 2), (10**400, 2), (10**4300 - 1, 2)], ids=type)
@pytest.mark.parametrize("field", ["offset", "size"])
def test_a_placement_is_within_what_vulkan_can_count(run, field, number, status, options):
    memory = [{"resource": DATA, "heap": 0, "offset": 0, "size": 256} | {field: number}]
    assert run("lint", "graph", "huge", *options, huge=plan(BARRIER, memory=memory))[0] == status


@pytest.mark.parametrize("flags", [(), ("-u",)], ids=["buffered", "unbuffered"])
def test_a_short_write_is_a_failure(tmp_path, flags):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    command = [sys.executable, "-B", *flags, "-c", "import syncproof_tools.cli as c; c.main()", "schema", "plan"]
    with (tmp_path / "out").open("wb") as out:
        ran = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, preexec_fn=little_room)
    assert (ran.returncode, ran.stderr) == (2, b"syncproof: standard output: cannot be written: File too large\n")
