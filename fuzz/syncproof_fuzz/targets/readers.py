"""Whatever bytes a document is made of, it is either refused cleanly or can be compiled and checked."""

import re
from contextlib import suppress

from msgspec.structs import replace

from syncproof_model import fast
from syncproof_model.documents import Graph, InvalidInput, Plan, Receipt, Topology, decode, encode

from ..choices import Choices
from ..features import Features
from ..implementation import Implementation, Reference, Refused
from ..reach import Reached
from ..trial import Failure, Trial, failed
from .checkers import answered

KINDS: dict[str, type[Graph | Plan | Topology | Receipt]] = {
    "graph": Graph,
    "plan": Plan,
    "topology": Topology,
    "receipt": Receipt,
}
_VALUE = re.compile(rb'(?<=[:\[,])("[^"]*"(?!:)|-?\d+|true|false|null)')
_FIELD = re.compile(rb'"\w+":("[^"]*"|-?\d+|true|false|\[[^][{}]*\]),?')
_ODD_VALUES = (
    *(b"0", b"1", b"-1", b"3", b"0.5", b"1e999", b"4294967296", b"18446744073709551615", b"9" * 400),
    *(b"null", b"true", b"[]", b"{}", b'""', b'"NONE"', b'"host"', b'"\\ud800"', b'"\\u0000"', b"[" * 5000),
)
_ODD_BYTES = (b"\x00", b"\xff", b"\xef\xbb\xbf", b"\xff\xfe", b"\\", b'"', b"}", b"]", b",", b'"x-note":[{}],')


def trial(choices: Choices, features: Features) -> Trial:
    kind = choices.pick(("graph", "graph", "plan", "plan", "topology", "receipt"))
    sound, _plan = answered(choices, features, most_tasks=3, with_receipt=kind == "receipt")
    data = encode(getattr(sound, kind))
    for _ in choices.repeat(1, 4, 40):
        data = _damaged(choices, data)
    return replace(sound, target="readers", receipt=None, variant=kind, text=data.decode("latin-1"))


def _damaged(choices: Choices, data: bytes) -> bytes:
    """Mostly the JSON stays well formed, so that the damage gets past the parser."""
    pattern = choices.pick((_VALUE, _VALUE, _VALUE, _FIELD, _FIELD, None))
    if pattern and (found := list(pattern.finditer(data))):
        start, end = choices.pick(found).span()
        odd = choices.pick(_ODD_VALUES) if pattern is _VALUE else b""
        other = odd if choices.chance(60) else choices.pick(found)[0]
        return (data[:start] + other + data[end:]).replace(b",}", b"}")
    start = choices.below(len(data) + 1)
    return data[:start] + choices.pick(_ODD_BYTES) + data[start + choices.pick((0, 1, 8, len(data))) :]


def judge(trial: Trial, implementation: Implementation, reached: Reached) -> Failure | None:
    assert trial.plan
    try:
        document = decode(trial.text.encode("latin-1"), KINDS[trial.variant])
        if decode(encode(document), type(document)) != document:
            return failed(trial, "wrong", f"the {trial.variant} changes when it is written and read again")
        graph = document if isinstance(document, Graph) else trial.graph
        if isinstance(document, Graph | Topology):
            with suppress(Refused):
                Reference().compile(
                    graph, document if isinstance(document, Topology) else trial.topology, trial.options
                )
        plan = document if isinstance(document, Plan) else trial.plan
        encode(fast.check(graph, plan, document if isinstance(document, Receipt) else None))
    except InvalidInput as error:
        reached.add(("unreadable", trial.variant, *re.findall(r"\.(\w+)", error.place)[:2]))
    return None
