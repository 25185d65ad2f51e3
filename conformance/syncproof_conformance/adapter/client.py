"""The suite's side of the protocol: an implementation in another process.

A process that crashes, hangs or garbles a line is killed, and the next request starts a new one. That costs time, so
an implementation that keeps doing it is given up on.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import msgspec

from syncproof_fuzz.features import CONTRACT, Features
from syncproof_fuzz.implementation import Crashed, Garbled, Hopeless, NoAnswer, Refused, TimedOut, Unsupported
from syncproof_model.documents import Graph, InvalidInput, Plan, Receipt, Topology, decode, encode
from syncproof_model.documents.decoding import D

from .messages import FORMAT, NULL, Greeting, Reply, spell_out
from .process import LONGEST_LINE, LineProcess, LineTooLong

Message = TypeVar("Message", Greeting, Reply)

DEFAULT_TIMEOUT = 10.0
MOST_TIME_OUTS = 2
MOST_BREAKDOWNS = 60
"""Crashes, time-outs and garbled lines together. Shrinking one crash takes a few dozen."""
MOST_BREAKDOWNS_BEFORE_ANY_ANSWER = 5
_LONGEST_QUOTE = 2000


class Adapter:
    """An `Implementation` that runs `command`. Raises `InvalidInput` if that cannot be started."""

    def __init__(self, command: str, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.name = command
        self.features = CONTRACT
        self.declares_features = False
        self._command, self._timeout = command, timeout
        self._process: LineProcess | None = None
        self._requests = self._answers = 0
        self._breakdowns: Counter[str] = Counter()
        self._failed_greeting: NoAnswer | None = None
        """Kept for the first request, so that callers have one place at which an implementation can fail."""
        try:
            with self._watched():
                self._start()
        except NoAnswer as failure:
            self._failed_greeting = failure

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.finish()
            self._process = None

    def compile(self, graph: Graph | dict[str, Any], topology: Topology, options: Mapping[str, Any]) -> Plan:
        request = {"op": "compile", "graph": spell_out(graph), "topology": topology}
        return self._ask(request | ({"options": options} if options else {}), Plan)

    def submit(self, graph: Graph, plan: Plan, rejections: Sequence[int], frames: int, retry: bool = True) -> Receipt:
        request = {"op": "submit", "graph": spell_out(graph), "topology": Topology(plan.queues), "plan": plan}
        return self._ask(request | {"reject": rejections, "frames": frames, "retry": retry}, Receipt)

    def _ask(self, request: dict[str, Any], wanted: type[D]) -> D:
        self._require_hope()
        self._requests += 1
        if self._failed_greeting:
            raise self._failed_greeting
        with self._watched():
            process = self._process or self._start()
            process.send(encode({"id": self._requests} | request))
            reply = self._receive(process, Reply)
            if reply.id != self._requests:
                raise Garbled(f"answered request {self._requests} with the id {reply.id}")
            answer = _answer_in(reply, wanted)
        self._answers += 1
        if isinstance(answer, NoAnswer):
            raise answer
        return answer

    def _start(self) -> LineProcess:
        self._process = LineProcess(self._command)
        greeting = self._receive(self._process, Greeting)
        if greeting.format != FORMAT:
            raise Garbled(f"greeted with the format {greeting.format[:100]!r}, not {FORMAT!r}")
        self.name = greeting.name[:200]
        if greeting.features != NULL:
            self.features, self.declares_features = _document(greeting.features, Features), True
        return self._process

    def _receive(self, process: LineProcess, kind: type[Message]) -> Message:
        awaited = kind.__name__.lower()
        try:
            line = process.receive(self._timeout)
        except TimeoutError:
            raise TimedOut(f"no {awaited} within {self._timeout:g} s; flush each line, or raise --timeout") from None
        except EOFError:
            raise Crashed(f"{process.finish()} before its {awaited}") from None
        except LineTooLong:
            raise Garbled(f"a line is longer than {LONGEST_LINE >> 20} MiB") from None
        try:
            return msgspec.json.decode(line, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            shown = line[:200].decode(errors="replace")
            raise Garbled(f"{shown!r} is not a {awaited}: {error}; logs belong on standard error") from None

    @contextmanager
    def _watched(self) -> Iterator[None]:
        """After any exception, the process is out of step with us, so it ends."""
        try:
            yield
        except BaseException as error:
            process, self._process = self._process, None
            if process:
                process.kill()
            if process and isinstance(error, NoAnswer):
                self._breakdowns[error.outcome] += 1
                if process.stderr_tail:
                    error.args = (f"{error}\nIts standard error ends with:\n{process.stderr_tail}",)
            raise

    def _require_hope(self) -> None:
        if self._failed_greeting and self._requests:
            raise Hopeless("the implementation did not greet")
        most = MOST_BREAKDOWNS if self._answers else MOST_BREAKDOWNS_BEFORE_ANY_ANSWER
        if self._breakdowns[TimedOut.outcome] >= MOST_TIME_OUTS or self._breakdowns.total() >= most:
            tally = ", ".join(f"{outcome} {count} times" for outcome, count in self._breakdowns.items())
            raise Hopeless(f"the implementation keeps breaking down: {tally}")


def _answer_in(reply: Reply, wanted: type[D]) -> D | NoAnswer:
    field = wanted.__name__.lower()
    document = getattr(reply, field)
    if (document != NULL) + (reply.invalid is not None) + (reply.unsupported is not None) != 1:
        raise Garbled(f"a reply has exactly one of `{field}`, `invalid` and `unsupported`")
    if reply.invalid is not None:
        return Refused(reply.invalid[:_LONGEST_QUOTE])
    if reply.unsupported is not None:
        return Unsupported(reply.unsupported[:_LONGEST_QUOTE])
    return _document(document, wanted)


def _document(value: msgspec.Raw, kind: type[D]) -> D:
    try:
        return decode(bytes(value), kind)
    except InvalidInput as error:
        raise Garbled(f"its {kind.__name__.lower()} cannot be read: {str(error)[:_LONGEST_QUOTE]}") from None
