"""All that users are told about a range of wrong inputs. `python -m tests.wording.findings` writes it down anew.

Other tests say whether a verdict is right and whether its fix works. The files here make any change to a message, a
place or a fix show in a diff, so read that before you commit it.
"""

import re
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from itertools import groupby
from pathlib import Path

from msgspec import json, to_builtins
from msgspec.structs import replace

from syncproof_conformance.cases import load_cases
from syncproof_model.documents import InvalidInput, resolve_graph, resolve_plan
from syncproof_model.documents.edits import apply_edits
from syncproof_model.fast import check
from syncproof_model.recordings import check_calls
from tests.recordings.touches import BENCHES, Bench
from tests.recordings.twins import SCENES, built

FOLDER = Path(__file__).parent
COPY = ("COPY",)


def each_changed(items, changes):
    """`items` with one of them left out, or changed in one way."""
    for position, item in enumerate(items):
        for instead in ((), *((changed,) for changed in changes(item) if changed != item)):
            yield (*items[:position], *instead, *items[position + 1 :])


def each_swapped(items):
    return ((*items[:n], items[n + 1], items[n], *items[n + 2 :]) for n in range(len(items) - 1))


def weaker_entries(graph, entry):
    for field in ("src_access", "dst_access"):
        yield replace(entry, **{field: ()})
    yield replace(entry, src_stages=(), src_access=())
    yield replace(entry, dst_stages=(), dst_access=())
    yield replace(entry, src_family=None, dst_family=None)
    if entry.new_layout:
        yield from (replace(entry, old_layout="UNDEFINED"), replace(entry, new_layout="GENERAL"))
    if entry.resource:
        yield from (replace(entry, resource=other.id) for other in graph.resources[:3])


def weaker_commands(graph, command):
    for barriers in each_changed(command.barriers or (), partial(weaker_entries, graph)):
        yield from [replace(command, barriers=barriers)] * bool(barriers)


def limited(operation):
    return [replace(operation, stages=COPY)]


def weaker_waits(wait):
    return *limited(wait), replace(wait, value=max(wait.value - 1, 0)), replace(wait, value=wait.value + 1)


def weaker_packets(graph, packet):
    changes = {
        "commands": partial(weaker_commands, graph),
        "waits": weaker_waits,
        "acquires": limited,
        "presents": limited,
    }
    for field, change in changes.items():
        yield from (replace(packet, **{field: changed}) for changed in each_changed(getattr(packet, field), change))
    yield from (replace(packet, commands=swapped) for swapped in each_swapped(packet.commands))
    if packet.signal:
        yield from (replace(packet, signal=signal) for signal in (None, *limited(packet.signal)))
    if packet.signal and packet.commands and not packet.presents:
        yield replace(packet, commands=(), acquires=(), waits=()), replace(packet, signal=None)


def slips(graph, packets):
    """The last kind of change to a packet makes two of it, with the signal too early."""
    for changed in (*each_changed(packets, partial(weaker_packets, graph)), *each_swapped(packets)):
        yield tuple(packet for each in changed for packet in (each if isinstance(each, tuple) else [each]))


def of_cases():
    return ((case.name, check(case.graph, case.plan, case.receipt)) for case in load_cases() if case.expect != "ok")


@cache
def weakened_cases():
    """Each small right case with each slip that makes it wrong, and the verdict on that."""
    found = []
    for case in load_cases():
        if case.expect == "ok" and not case.receipt and sum(len(p.commands) for p in case.plan.packets) <= 8:
            for packets in slips(case.graph, case.plan.packets):
                with suppress(InvalidInput):
                    plan = replace(case.plan, packets=packets)
                    if not (verdict := check(case.graph, plan)).ok:
                        found.append((case, plan, verdict))
    return found


def of_weakened_cases():
    return ((f"{case.name}, weakened", verdict) for case, _, verdict in weakened_cases())


def outcome(case, plan, verdict):
    """`=` if the fixes undo the slip, `-` if a finding has no edits, and else how many edits there are."""
    edits = [edit for found in verdict.violations for edit in found.fix.edits]
    if not all(found.fix.edits for found in verdict.violations):
        return "-"
    graph = resolve_graph(case.graph)
    is_undone = resolve_plan(graph, apply_edits(plan, edits)) == resolve_plan(graph, case.plan)
    return "=" if is_undone else str(min(len(edits), 9))


def outcomes():
    by_case = groupby(weakened_cases(), lambda each: each[0].name)
    return "".join(f"{name}: {''.join(outcome(*each) for each in slipped)}\n" for name, slipped in by_case)


def on_a_bench(scene, features, _wrong):
    scene(bench := Bench(*features))
    return bench.lines()


def of_a_twin(scene, more, features, wrong):
    return built(scene, wrong, *more, features=features)


def scenes():
    """For each scene of `tests/recordings`, a function from whether it is to be wrong to its calls."""
    for file in sorted((FOLDER.parent / "recordings").glob("test_*.py")):
        import_module(f"tests.recordings.{file.stem}")
    found = {
        f"{scene.__name__} {name}".strip(): partial(of_a_twin, scene, more, features)
        for scene, name, more, features, *_ in SCENES
        if scene.__module__.startswith("tests.recordings.")
    }
    found |= {scene.__name__: partial(on_a_bench, scene, features) for scene, features in BENCHES}
    return dict(sorted(found.items()))


def of_recordings():
    return ((name, check_calls(calls(True))) for name, calls in scenes().items() if calls.func is of_a_twin)


def shapes(found):
    """Each of its texts without names, numbers and Vulkan's spellings, and which fields it has."""
    texts = [found.get(field, "") for field in ("rule", "message", "reason", "lacks", "assumes", "fix")]
    return {*(re.sub(r"'[^']*'|\([^()]*\)|vk\w+|\$\S+|[A-Z]\w*|[\d ,|]", "", text) for text in texts), tuple(found)}


def written(source):
    """A finding is left out if all its shapes have come before. Edits are too, since other tests apply them."""
    lines, seen = [], set()
    for name, verdict in source():
        for found in map(to_builtins, (*verdict.violations, *getattr(verdict, "unchecked", ()))):
            found |= {"fix": found["fix"]["text"]} if "fix" in found else {}
            if not shapes(found) <= seen:
                seen |= shapes(found)
                texts = [found.pop(field) for field in ("message", "fix") if field in found]
                rest = {field: value for field, value in found.items() if field not in ("rule", "anchor")}
                lines += [name, *(f"  {text}" for text in (*texts, json.encode(rest).decode()))]
    return "\n".join([*lines, ""])


FILES = {
    "cases.txt": partial(written, of_cases),
    "weakened-cases.txt": partial(written, of_weakened_cases),
    "undone-slips.txt": outcomes,
    "recordings.txt": partial(written, of_recordings),
}

if __name__ == "__main__":
    for name, text in FILES.items():
        (FOLDER / name).write_text(text(), encoding="utf-8")
