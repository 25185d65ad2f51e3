"""All that users are told about a range of wrong inputs. `python -m tests.wording.findings` writes it down anew.

Other tests say whether a verdict is right and whether its fix works. The files here make any change to a message, a
place or a fix show in a diff, so read that before you commit it.
"""

import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from msgspec import json, to_builtins
from msgspec.structs import replace

from syncproof_conformance.cases import load_cases
from syncproof_model.documents import InvalidInput
from syncproof_model.fast import check
from syncproof_model.recordings import check_calls
from tests.recordings.twins import SCENES, built

FOLDER = Path(__file__).parent
COPY = ("COPY",)


def each_changed(items, changes):
    """`items` with one of them left out, or changed in one way."""
    for position, item in enumerate(items):
        for instead in ((), *((changed,) for changed in changes(item) if changed != item)):
            yield (*items[:position], *instead, *items[position + 1 :])


def weaker_entries(entry):
    for field in ("src_access", "dst_access"):
        yield replace(entry, **{field: ()})
    yield replace(entry, src_stages=(), src_access=())
    yield replace(entry, dst_stages=(), dst_access=())
    yield replace(entry, src_family=None, dst_family=None)
    if entry.new_layout:
        yield from (replace(entry, old_layout="UNDEFINED"), replace(entry, new_layout="GENERAL"))


def weaker_commands(command):
    for barriers in each_changed(command.barriers or (), weaker_entries):
        yield from [replace(command, barriers=barriers)] * bool(barriers)


def weaker_packets(packet):
    def limited(operation):
        return [replace(operation, stages=COPY)]

    for field, changes in (
        ("commands", weaker_commands),
        ("waits", limited),
        ("acquires", limited),
        ("presents", limited),
    ):
        yield from (replace(packet, **{field: changed}) for changed in each_changed(getattr(packet, field), changes))
    if packet.signal:
        yield from (replace(packet, signal=signal) for signal in (None, *limited(packet.signal)))


def of_cases():
    return ((case.name, check(case.graph, case.plan, case.receipt)) for case in load_cases() if case.expect != "ok")


def weakened_cases():
    for case in load_cases():
        if case.expect == "ok" and not case.receipt and sum(len(p.commands) for p in case.plan.packets) <= 8:
            for number, packets in enumerate(each_changed(case.plan.packets, weaker_packets)):
                with suppress(InvalidInput):
                    plan = replace(case.plan, packets=packets)
                    yield f"{case.name}, change {number}", case.graph, plan, check(case.graph, plan)


def of_weakened_cases():
    return ((name, verdict) for name, _, _, verdict in weakened_cases())


def of_recordings():
    for file in sorted((FOLDER.parent / "recordings").glob("test_*.py")):
        import_module(f"tests.recordings.{file.stem}")
    ours = (each for each in SCENES if each[0].__module__.startswith("tests.recordings."))
    scenes = {f"{scene.__name__} {name}".strip(): (scene, more, features) for scene, name, more, features, *_ in ours}
    for name, (scene, more, features) in sorted(scenes.items()):
        yield name, check_calls(built(scene, True, *more, features=features))


SOURCES = {"cases": of_cases, "weakened-cases": of_weakened_cases, "recordings": of_recordings}


def shapes(found):
    """Each of its texts without names, numbers and Vulkan's spellings, and which fields it has."""
    texts = [found.get(field, "") for field in ("rule", "message", "reason", "lacks", "assumes", "fix")]
    return {*(re.sub(r"'[^']*'|\([^()]*\)|vk\w+|\$\S+|[A-Z]\w*|[\d ,|]", "", text) for text in texts), tuple(found)}


def written(source):
    """A finding is left out if all its shapes have come before. Edits are too, since other tests apply them."""
    lines, seen = [], set()
    for name, verdict in SOURCES[source]():
        for found in map(to_builtins, (*verdict.violations, *getattr(verdict, "unchecked", ()))):
            found |= {"fix": found["fix"]["text"]} if "fix" in found else {}
            if not shapes(found) <= seen:
                seen |= shapes(found)
                texts = [found.pop(field) for field in ("message", "fix") if field in found]
                rest = {field: value for field, value in found.items() if field not in ("rule", "anchor")}
                lines += [name, *(f"  {text}" for text in (*texts, json.encode(rest).decode()))]
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    for source in SOURCES:
        (FOLDER / f"{source}.txt").write_text(written(source), encoding="utf-8")
