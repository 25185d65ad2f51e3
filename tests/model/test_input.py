"""Files as people save them give the same result, and bad ones a message with the file, the place and the cause."""

import copy
import io
import json
import os
import subprocess
import sys
from importlib.metadata import version

import jsonschema
import pytest

from syncproof_conformance.cases import case_files
from syncproof_model.documents import Case, Document, Graph, InvalidInput, decode, decoding, from_builtins, write_file
from syncproof_model.documents.schemas import schema_of
from syncproof_tools.cli import main

GRAPH = {
    "format": "syncproof.graph/1",
    "resources": [
        {"id": "données", "kind": "buffer", "size": 1024},
        {"id": "picture", "kind": "image", "format": "R8G8B8A8_UNORM", "extent": [8, 8, 1], "mips": 2},
    ],
    "tasks": [
        {"id": "fill", "uses": [{"resource": "données", "stage": "COPY", "access": ["TRANSFER_WRITE"]}]},
        {"id": "読む", "uses": [{"resource": "données", "stage": "COMPUTE_SHADER", "access": ["UNIFORM_READ"]}]},
    ],
}
PLAN = {
    "format": "syncproof.plan/1",
    "queues": [{"id": "gfx0", "family": 0, "caps": ["graphics", "compute"]}],
    "packets": [
        {"queue": "gfx0", "commands": [{"task": "fill"}, {"barriers": [{"src_stages": ["COPY"]}]}, {"task": "読む"}]}
    ],
}
COUNTS = dict.fromkeys(["planned", "emitted", "same_queue", "merged", "inherited"], 0)
RECEIPT = {"format": "syncproof.receipt/1", "submissions": [{"packet": 0, "accepted": True, "counts": COUNTS}]}


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **files):
        for name, content in {"graph": GRAPH, "plan": PLAN, "receipt": RECEIPT, **files}.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        with pytest.raises(SystemExit) as exit:
            main(arguments or ["check", "graph", "plan", "--receipt", "receipt"])
        return exit.value.code, "".join(capsys.readouterr())

    return run


def changed(document, path, value):
    document = part = copy.deepcopy(document)
    *parents, last = [int(step) if step.isdigit() else step for step in path.split(".")]
    for step in parents:
        part = part[step]
    part[last] = value
    return document


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_any_encoding_and_line_end_gives_the_same_verdict(run, encoding):
    saved = json.dumps(GRAPH, indent=2, ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
    assert run(graph=saved) == run()
    assert run()[0] == 1


def test_standard_input_extension_fields_and_c_names_give_the_same_verdict(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(GRAPH).encode())))
    assert run("check", "-", "plan") == run()
    deep = json.loads("[" * 200 + "]" * 200)
    assert run(graph=changed(changed(GRAPH, "x-tool", deep), "tasks.0.uses.0.x-line", 7)) == run()
    assert run(graph=changed(GRAPH, "resources.1.format", "vk_format_r8g8b8a8_unorm")) == run()
    assert (
        run(plan=changed(PLAN, "packets.0.commands.1.barriers.0.src_stages", ["vk_pipeline_stage_2_copy_bit_khr"]))
        == run()
    )


USE = "tasks.0.uses.0"
SAMPLED = {"resource": "picture", "stage": "COMPUTE_SHADER", "access": ["SHADER_SAMPLED_READ"]}
HOST = {"resource": "données", "stage": "HOST", "access": ["HOST_READ"]}


def imported(**initial):
    return {**GRAPH["resources"][0], "lifetime": "imported", "initial": initial}


BAD_GRAPHS = [
    ("format", "syncproof.graph/2", "$.format: 'syncproof.graph/2' is newer"),
    ("format", "syncproof.plan/1", "are the arguments swapped?"),
    ("format", "gltf", "expected 'syncproof.graph/1', not 'gltf'"),
    ("format", None, 'no "format" field'),
    ("tasks.0.usse", [], "$.tasks[0]: unknown field 'usse'; did you mean 'uses'?"),
    ("tasks.1.id", "fill", "$.tasks[1]: duplicate id 'fill', first used at $.tasks[0]"),
    ("tasks.0.after", ["読む"], "$.tasks[0].after: '読む' is not an earlier task"),
    ("tasks.0.needs", ["grafics"], "$.tasks[0].needs[0]: unknown value 'grafics'; did you mean 'graphics'?"),
    ("tasks.0.cost", -1, "$.tasks[0].cost: Expected `int` >= 0"),
    ("tasks.0", {"x-note": 1}, "$.tasks[0]: Object missing required field `id`"),
    (f"{USE}.bytes", [0, "4"], "$.tasks[0].uses[0].bytes[1]: Expected `int | null`, got `str`"),
    (f"{USE}.bytes", [0], "$.tasks[0].uses[0].bytes: expected 2 items, not 1"),
    ("tasks.0.needs", ["a' - at `$.name"], "$.tasks[0].needs[0]: unknown value"),
    ("tasks.0.awaits", ["x"], "unknown completion 'x'"),
    ("tasks.0.sets", ["x"], "unknown set 'x'"),
    ("tasks.0.recovery", True, "uses domains only"),
    ("tasks.0", {"id": "t", "needs": ["compute"], "uses": [HOST]}, "a task on the host has no"),
    ("tasks.0.uses", [HOST, SAMPLED], "not on both"),
    ("tasks.0.uses", [{**SAMPLED, "layout": "GENERAL"}, {**SAMPLED, "layout": "READ_ONLY_OPTIMAL"}], "cannot have it"),
    ("sets", [{"id": "s", "uses": [{**SAMPLED, "resource": "x"}]}], "$.sets[0].uses[0]: unknown resource 'x'"),
    (f"{USE}.resource", "donnees", "$.tasks[0].uses[0]: unknown resource 'donnees'; did you mean 'données'?"),
    (f"{USE}.stage", "VK_PIPELINE_STAGE_2_COPPY_BIT", "did you mean 'COPY'?"),
    (f"{USE}.stage", "TOP_OF_PIPE", "never makes the access TRANSFER_WRITE"),
    (f"{USE}.access", ["NONE"], "at least one access"),
    (f"{USE}.bytes", [0, 0], "is empty"),
    (f"{USE}.bytes", [1020, 8], "bytes [1020, 8] is out of bounds: it has 1024"),
    (f"{USE}.bytes", [-4, None], "out of bounds"),
    (f"{USE}.mips", [0, 1], "only an image has mips"),
    (f"{USE}.layout", "GENERAL", "only an image has a layout"),
    (f"{USE}.previous", True, "not double-buffered"),
    (USE, {**SAMPLED, "bytes": [0, 4]}, "not bytes"),
    (USE, {**SAMPLED, "aspects": ["DEPTH"]}, "has no DEPTH aspect"),
    (USE, {**SAMPLED, "access": ["UNIFORM_READ"]}, "cannot be made to this color image"),
    (USE, {**SAMPLED, "layout": "TRANSFER_DST_OPTIMAL"}, "does not allow SHADER_SAMPLED_READ"),
    (USE, {**HOST, "resource": "picture"}, "buffers and domains only"),
    ("resources.0.size", None, "`size` must be given"),
    ("resources.0.kind", "domain", "a domain has no memory"),
    ("resources.0.mips", 2, "only an image has"),
    ("resources.0.initial", {}, "only an imported resource has `initial`"),
    ("resources.0.lifetime", "swapchain", "a swapchain resource is an image"),
    ("resources.0.final", {"layout": "GENERAL"}, "$.resources[0].final.layout: only an image has a layout"),
    ("resources.0.final", {"handoff": True}, "must name its `family`"),
    ("resources.0", imported(parts=[{"bytes": [0, 8]}, {"bytes": [4, 8]}]), "the parts overlap"),
    ("resources.0", imported(parts=[{"release": {"family": 1}}]), "$.resources[0].initial.parts[0]: a released part"),
    ("resources.1.size", 4, "an image has no `size`"),
    ("resources.1.extent", None, "needs `format` and `extent`"),
    ("resources.1.extent", [1 << 32, 1, 1], "must lie between"),
    ("resources.1.mips", 5, "at most 4 mips"),
    ("resources.1.format", "RGBA8", "unknown format 'RGBA8'"),
    ("resources.1.lifetime", "imported", "must name its layout"),
    ("resources.1.final", {"layout": "UNDEFINED"}, "no transition leads to UNDEFINED"),
    ("resources.1.final", {"layout": "GENRAL"}, "did you mean 'GENERAL'?"),
    ("resources.1.final", {"layout": "DEPTH_ATTACHMENT_OPTIMAL"}, "not a layout for the COLOR aspect"),
]
SPAN = {"resource": "données", "heap": 0, "offset": 0, "size": 1024}
BAD_PLANS = [
    ("packets.0.queue", "gfx", "$.packets[0]: unknown queue 'gfx'; did you mean 'gfx0'?"),
    ("packets.0.queue", "host", "only waits and tasks"),
    ("queues.0.id", "host", "is kept for packets of the host"),
    ("packets.0.commands.0", {}, "$.packets[0].commands[0]: a command has either"),
    ("packets.0.commands.0.task", "fil", "unknown task 'fil'"),
    ("packets.0.commands.1.barriers.0.resource", "x", "$.packets[0].commands[1].barriers[0]: unknown resource"),
    ("packets.0.commands.1.barriers.0.dst_access", ["SHADER_RAED"], "did you mean 'SHADER_READ'?"),
    ("packets.0.waits", [{"queue": "gfx0", "value": 1, "outside": True, "frames_ago": 1}], "no `frames_ago`"),
    ("packets.0.presents", [{"resource": "picture"}], "not a swapchain image"),
    ("packets.0.signal", {"value": 1 << 64}, "$.packets[0].signal.value: a timeline holds values up to"),
    ("memory", [SPAN, SPAN], "$.memory[1]: 'données' is placed twice"),
    ("repeat", {"in_flight": 9}, "$.repeat.in_flight: Expected `int` <= 8"),
]
BAD_RECEIPTS = [
    ("submissions.0.packet", 1, "$.submissions[0].packet: there is no packet 1"),
    ("submissions.0.frame", 1, "does not repeat"),
    ("events", [{"task": "x", "state": "accepted"}], "$.events[0]: unknown task 'x'"),
]


@pytest.mark.parametrize(
    ("file", "path", "value", "message"),
    [
        (file, *row)
        for file, rows in {"graph": BAD_GRAPHS, "plan": BAD_PLANS, "receipt": BAD_RECEIPTS}.items()
        for row in rows
    ],
)
def test_an_invalid_document_is_refused_with_its_place_and_cause(run, file, path, value, message):
    document = {"graph": GRAPH, "plan": PLAN, "receipt": RECEIPT}[file]
    status, output = run(**{file: changed(document, path, value)})
    assert (status, output.startswith(f"syncproof: {file}: $")) == (2, True), output
    assert message in output


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b'{"format": "syncproof.graph/1",\n "tasks": [],}', "JSON is malformed: trailing comma"),
        (b'{"format": "syncproof.graph/1",\n "tasks": [x]}', "line 2, column 12: JSON is malformed"),
        (b'{"name": "NaN",\n "tasks": [{"cost": NaN}]}', "line 2, column 21: JSON is malformed"),
        (b'{"format": 1}', "$.format: Expected `str`, got `int`"),
        (b'{"format": "syncproof.graph/1"', "ends too early"),
        (b'{"name": "caf\xe9"}', "byte 13: not UTF-8 text"),
        (b"[" + b"{}," * 2_000_001, "more than the limit of 2,000,000 JSON objects"),
        (b"[" + b"0," * 10_000_001, "more than the limit of 10,000,000 JSON values"),
        (b'{"format": "syncproof.graph/1", "x-a": 0, "tasks": [' + b"{}," * 1_000_000 + b"{}]}", "1,000,000 items"),
        (b"[]", "Expected `object`, got `array`"),
        (b'{"x-deep": ' + b"[" * 1_000_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_document_is_refused(run, content, message):
    status, output = run(graph=content)
    assert status == 2
    assert message in output


@pytest.mark.parametrize("padding", [0, 600_000])
def test_a_repeated_field_is_refused_unless_it_is_ignored(run, padding):
    def plan_with(fields):
        return json.dumps(PLAN).replace('"commands"', f'{fields}, "commands"').encode() + b" " * padding

    assert run(plan=plan_with('"join": false')) == run()
    assert "'join' is given twice" in run(plan=plan_with('"join": true, "j\\u006fin": false'))[1]
    assert run(plan=plan_with('"commands": []')) == (
        2,
        "syncproof: plan: $.packets[0]: the field 'commands' is given twice\n",
    )
    assert run(plan=plan_with('"x-note": 1, "x-note": {"a": 1, "a": 2}')) == run()


def test_a_missing_file_and_an_oversized_one_are_refused(run, monkeypatch):
    assert run("check", "nowhere", "plan") == (2, "syncproof: nowhere: cannot be read: No such file or directory\n")
    monkeypatch.setattr(decoding, "LARGEST_FILE", 10)
    with pytest.raises(InvalidInput, match="larger than the limit"):
        decode(json.dumps(GRAPH).encode(), Graph)


def test_a_waiver_lets_a_finding_pass_until_it_is_stale(run):
    arguments = "check", "graph", "plan", "--waivers", "waivers"
    assert run(*arguments, waivers="hazard.read-after-write:données:fill:読む\n".encode())[0] == 0
    status, output = run(*arguments, "--json", waivers=b"hazard.read-after-write\nlayout.use\n")
    assert (status, json.loads(output)) == (
        1,
        {"ok": False, "violations": [], "waived": 1, "stale_waivers": ["layout.use"]},
    )


def test_waivers_may_be_saved_as_utf_16(run):
    assert run("check", "graph", "plan", "--waivers", "w", w="hazard.read-after-write\r\n".encode("utf-16"))[0] == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compile graph -o ./graph", "would replace another file"),
        ("view graph plan -o plan", "would replace another file"),
        ("lint graph plan -o graph", "would replace another file"),
        ("explain graph --dot graph", "would replace another file"),
        ("run graph --plan plan --receipt plan", "would replace another file"),
        ("run graph --receipt new --trace new", "would replace another file"),
        ("run graph --receipt nowhere/new", "its folder does not exist"),
        ("run graph --receipt - --json", "can have standard output"),
        ("check graph plan --engine z3 --smtlib - --json", "can have standard output"),
        ("check graph plan --engine z3 --timeout nan", "needs a number"),
        (f"compile graph --topology {'x' * 5000}", "unknown topology"),
    ],
    ids=lambda value: value[:50],
)
def test_a_mistaken_command_line_is_refused_and_loses_nothing(run, tmp_path, line, message):
    status, output = run(*line.split())
    assert (status, message in output) == (2, True), output
    kept = {path.name: json.loads(path.read_bytes()) for path in tmp_path.iterdir()}
    assert kept == {"graph": GRAPH, "plan": PLAN, "receipt": RECEIPT}


@pytest.mark.parametrize("line", ["check graph plan", "check graph plan --engine z3", "explain graph plan --task t"])
def test_control_characters_in_ids_do_not_reach_the_terminal(run, line):
    def renamed(document):
        text = json.dumps(document).replace('"fill"', '"t"').replace('"gfx0"', '"\\u001b[2J"')
        return text.replace(json.dumps("読む"), '"\\u001b[2J"').encode()

    _, output = run(*line.split(), graph=renamed(GRAPH), plan=renamed(PLAN))
    assert ("\x1b" in output, "\\x1b[2J" in output) == (False, True), output


@pytest.mark.parametrize(("error", "status"), [(MemoryError, 3), (KeyError, 70)])
def test_a_failure_of_our_own_is_never_taken_for_a_violation(run, monkeypatch, error, status):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("syncproof_model.fast.check", fail)
    assert run()[0] == status


def test_standard_output_may_be_a_closed_pipe_but_not_a_full_disk(run):
    run()
    command = [sys.executable, "-c", "import syncproof_tools.cli as c; c.main()", "compile", "graph"]
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe, open("/dev/full", "wb") as full:  # noqa: PTH123
        results = [subprocess.run(command, stdout=stream, stderr=subprocess.PIPE) for stream in (pipe, full)]
    assert [(result.returncode, result.stderr) for result in results] == [
        (0, b""),
        (2, b"syncproof: standard output: cannot be written: No space left on device\n"),
    ]


def test_the_version_and_short_help_are_printed(run):
    assert run("--version") == (0, f"syncproof {version('syncproof')}\n")
    assert run("check", "-h") == run("check", "--help")


def test_z3_prints_a_witness_and_writes_its_problem(run, tmp_path):
    status, output = run("check", "graph", "plan", "--engine", "z3", "--smtlib", "problem.smt2")
    assert (status, "witness:" in output) == (1, True)
    assert "(check-sat" in (tmp_path / "problem.smt2").read_text()


def test_the_fast_engine_loads_neither_z3_nor_vulkan(run):
    run()
    script = "import sys, syncproof_tools.cli as c\ntry: c.main()\nfinally: print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script, "check", "graph", "plan"], capture_output=True, text=True)
    assert result.returncode == 1
    assert {"z3", "vulkan", "numpy", "hypothesis"}.isdisjoint(result.stdout.split())


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    target = tmp_path / "plan.json"
    write_file(target, b"old")

    def disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(target), "replace", disk_full)
    with pytest.raises(InvalidInput, match="cannot be written: No space left"):
        write_file(target, b"new")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("plan.json", b"old")]


def test_the_schema_accepts_every_case_and_refuses_a_misspelt_field(run):
    validator = jsonschema.Draft202012Validator(schema_of(Case))
    assert all(validator.is_valid(json.loads(path.read_bytes())) for path in case_files())
    graphs = jsonschema.Draft202012Validator(json.loads(run("schema", "graph")[1]))
    assert graphs.is_valid(changed(GRAPH, "x-tool", 1))
    assert not graphs.is_valid(changed(GRAPH, "tasks.0.usse", []))


def test_a_reader_of_some_fields_ignores_the_others_beside_an_extension():
    class OnlyGraph(Document, frozen=True, forbid_unknown_fields=False):
        graph: Graph

    found = from_builtins({"why": "", "graph": {**GRAPH, "x-note": 1}}, OnlyGraph)
    assert found.graph == from_builtins(GRAPH, Graph)
