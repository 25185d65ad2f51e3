"""Implementations that are the reference but for one thing. As a script, it serves the one that its argument names."""

import shlex
import sys
from pathlib import Path

from msgspec.structs import replace

from syncproof_conformance.adapter.__main__ import serve
from syncproof_fuzz.features import CONTRACT
from syncproof_fuzz.implementation import Reference, Refused, Unsupported
from syncproof_fuzz.trees import parts, put
from syncproof_model.documents import Barrier, Graph, Receipt, Wait, from_builtins

PICKY = ("buffer_ranges", "many_graphics_queues", "exclusive_sharing", "double_buffering", "import_layouts")


def command_for(script, *arguments):
    return shlex.join([sys.executable, str(Path(__file__).with_name(f"{script}.py")), *map(str, arguments)])


class Right(Reference):
    features = CONTRACT


class Drops(Right):
    """Leaves out the last part of each plan that is of this kind and meets this condition."""

    def __init__(self, kind, condition=lambda part: True):
        self.kind, self.condition = kind, condition

    def compile(self, graph, topology, options):
        plan = super().compile(graph, topology, options)
        paths = [path for path, part in parts(plan, self.kind) if self.condition(part)]
        return put(plan, paths[-1]) if paths else plan


class DropsBoth(Drops):
    """A wait if there is one, and otherwise a barrier."""

    def compile(self, graph, topology, options):
        self.kind = Wait if any(parts(Right().compile(graph, topology, options), Wait)) else Barrier
        return super().compile(graph, topology, options)


class Picky(Right):
    """It declares nothing, and declines what a popular task graph cannot do."""

    able = replace(CONTRACT, **dict.fromkeys(PICKY, False))

    def __init__(self):
        super().__init__()
        self.features = None

    def compile(self, graph, topology, options):
        plan = super().compile(graph, topology, options)
        if not self.able.allows(graph if isinstance(graph, Graph) else from_builtins(graph, Graph), topology):
            raise Unsupported("not in this engine")
        return plan


class AcceptsAnything(Right):
    def compile(self, graph, topology, options):
        try:
            return super().compile(graph, topology, options)
        except Refused:
            return super().compile(Graph((), ()), topology, options)


class CrashesOnce(Right):
    def compile(self, graph, topology, options):
        if not (marker := Path("crashed")).exists():
            marker.touch()
            sys.exit("only the first time")
        return super().compile(graph, topology, options)


class ElidesEveryWait(Right):
    def submit(self, *arguments):
        def elided(entry):
            counts = replace(entry.counts, emitted=0, inherited=entry.counts.inherited + entry.counts.emitted)
            return replace(entry, waits=(), counts=counts)

        return Receipt(tuple(map(elided, super().submit(*arguments).submissions)))


ENGINES = {
    "right": Right(),
    "drops-a-barrier": Drops(Barrier, lambda entry: entry.src_family is None),
    "drops-a-barrier-and-a-wait": DropsBoth(Wait),
    "picky": Picky(),
    "crashes-once": CrashesOnce(),
    "drops-a-wait": Drops(Wait),
    "drops-a-transfer": Drops(Barrier, lambda entry: entry.src_family is not None),
    "accepts-anything": AcceptsAnything(),
    "elides-every-wait": ElidesEveryWait(),
}

if __name__ == "__main__":
    serve(ENGINES[sys.argv[1]])
