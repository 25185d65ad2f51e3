"""The suite's side of the protocol: an implementation in another process.

A process that crashes, hangs or garbles a line is killed, and the next request starts a new one. That costs time, so
an implementation that keeps doing it is given up on. One whose greeting says that it executes graphs is started again,
under the recorder.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar

import msgspec

from syncproof_fuzz.features import CONTRACT
from syncproof_fuzz.implementation import (
    Amended,
    Crashed,
    Execution,
    Garbled,
    Hopeless,
    NoAnswer,
    Own,
    Refused,
    TimedOut,
    Unsupported,
)
from syncproof_model.documents import Graph, InvalidInput, Plan, Receipt, Topology, Unavailable, decode, encode
from syncproof_model.documents.decoding import D

from .history import History, Recorder
from .messages import FORMAT, NULL, Greeting, Reply, features_of, spell_out
from .process import LONGEST_LINE, LineProcess, LineTooLong

Message = TypeVar("Message", Greeting, Reply)
Answer = TypeVar("Answer")

DEFAULT_TIMEOUT = 10.0
MOST_TIME_OUTS = 2
MOST_BREAKDOWNS_IN_A_ROW = 60
"""Crashes, time-outs and garbled lines. One assertion may fail hundreds of tests, and must not hide the rest."""
MOST_BREAKDOWNS_BEFORE_ANY_ANSWER = 5
_LONGEST_QUOTE = 2000


class Adapter:
    """An `Implementation` that runs `command`. Raises `InvalidInput` if that cannot be started."""

    def __init__(
        self, command: str, timeout: float = DEFAULT_TIMEOUT, recorder: Callable[[], Recorder] | None = None
    ) -> None:
        self.name = command
        self.features = CONTRACT
        self._command, self._timeout, self._recorder = command, timeout, recorder
        self._history: History | None = None
        self._has_greeted = False
        self._process: LineProcess | None = None
        self._requests = self._answers = self._in_a_row = 0
        self._breakdowns: Counter[str] = Counter()
        self._first_breakdown: NoAnswer | None = None
        self.early_breakdown: NoAnswer | None = None
        """The first while it was sounded out."""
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
        self._end(LineProcess.finish)

    @contextmanager
    def sounded_out(self) -> Iterator[None]:
        """For requests that no test makes. Its breakdowns do not count towards giving it up."""
        with suppress(NoAnswer, Hopeless):
            yield
        self._requests = 0 if self._failed_greeting else self._requests
        self._in_a_row, self.early_breakdown = 0, self._first_breakdown
        self._breakdowns.clear()

    def compile(self, graph: Graph | dict[str, Any], topology: Topology, options: Mapping[str, Any]) -> Plan | Amended:
        return self._ask(_request("compile", graph, topology, options), "plan", _plan_in)

    def execute(
        self, graph: Graph | dict[str, Any], topology: Topology, options: Mapping[str, Any], frames: int
    ) -> Execution:
        if self._history and self._history.is_long:
            self._end(LineProcess.kill)
        request = _request("execute", graph, topology, options) | {"frames": frames}
        try:
            return self._ask(request, "executed", self._calls)
        except (Refused, Unsupported):
            with self._watched():
                assert self._history
                self._history.execution()  # whatever it did first is no part of the next
            raise

    def forget(self) -> None:
        if self._history and self._history.has_a_device:
            self._end(LineProcess.kill)

    def _calls(self, _: Reply) -> Execution:
        assert self._history
        return self._history.execution()

    def submit(self, graph: Graph, plan: Plan, rejections: Sequence[int], frames: int, retry: bool = True) -> Receipt:
        request = _request("submit", graph, Topology(plan.queues), {}) | {"plan": plan}
        request |= {"reject": rejections, "frames": frames, "retry": retry}
        return self._ask(request, "receipt", lambda reply: _document(reply.receipt, Receipt))

    def _ask(self, request: dict[str, object], field: str, read: Callable[[Reply], Answer]) -> Answer:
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
            answer = _refusal_in(reply, field) or read(reply)
        self._answers, self._in_a_row = self._answers + 1, 0
        if isinstance(answer, NoAnswer):
            raise answer
        return answer

    def _start(self) -> LineProcess:
        if self.features.executes:
            if self._recorder is None:
                raise Unavailable("this adapter executes graphs, so it needs the recorder")
            self._history = History(self._recorder())
        self._process = LineProcess(self._command, self._history.recorder.environment if self._history else None)
        greeting = self._receive(self._process, Greeting)
        if greeting.format != FORMAT:
            raise Garbled(f"greeted with the format {greeting.format[:100]!r}, not {FORMAT!r}")
        if not self._has_greeted:  # after that, `features` may have been narrowed
            try:
                self.name, self.features = greeting.name[:200], features_of(greeting)
            except InvalidInput as error:
                raise Garbled(f"its features cannot be read: {str(error)[:_LONGEST_QUOTE]}") from None
            self._has_greeted = True
        if self.features.executes and not self._history:
            self._end(LineProcess.kill)
            return self._start()
        return self._process

    def _end(self, how: Callable[[LineProcess], object]) -> None:
        process, history, self._process, self._history = self._process, self._history, None, None
        if process:
            how(process)
        if history:
            history.recorder.close()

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
            process = self._process
            self._end(LineProcess.kill)
            if process and isinstance(error, NoAnswer):
                self._in_a_row, self._first_breakdown = self._in_a_row + 1, self._first_breakdown or error
                self._breakdowns[error.outcome] += 1
                if process.stderr_tail:
                    error.args = (f"{error}\nIts standard error ends with:\n{process.stderr_tail}",)
            raise

    def _require_hope(self) -> None:
        if self._failed_greeting and self._requests:
            raise Hopeless("the implementation did not greet")
        most = MOST_BREAKDOWNS_IN_A_ROW if self._answers else MOST_BREAKDOWNS_BEFORE_ANY_ANSWER
        if self._breakdowns[TimedOut.outcome] >= MOST_TIME_OUTS or self._in_a_row >= most:
            tally = ", ".join(f"{outcome} {count} times" for outcome, count in self._breakdowns.items())
            raise Hopeless(f"the implementation keeps breaking down: {tally}")


def _request(
    op: str, graph: Graph | dict[str, Any], topology: Topology, options: Mapping[str, Any]
) -> dict[str, object]:
    request: dict[str, object] = {"op": op, "graph": spell_out(graph), "topology": topology}
    return request | ({"options": options} if options else {})


def _plan_in(reply: Reply) -> Plan | Amended:
    plan = _document(reply.plan, Plan)
    return plan if reply.own == NULL else Amended(plan, _document(reply.own, Own))


def _refusal_in(reply: Reply, field: str) -> NoAnswer | None:
    if (getattr(reply, field) not in (NULL, False)) + (reply.invalid is not None) + (
        reply.unsupported is not None
    ) != 1:
        raise Garbled(f"a reply has exactly one of `{field}`, `invalid` and `unsupported`")
    if reply.invalid is not None:
        return Refused(reply.invalid[:_LONGEST_QUOTE])
    if reply.unsupported is not None:
        return Unsupported(reply.unsupported[:_LONGEST_QUOTE])
    return None


def _document(value: msgspec.Raw, kind: type[D]) -> D:
    try:
        return decode(bytes(value), kind)
    except InvalidInput as error:
        raise Garbled(f"its {kind.__name__.lower()} cannot be read: {str(error)[:_LONGEST_QUOTE]}") from None
