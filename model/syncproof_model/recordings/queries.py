"""Queries. A timestamp that the host has read tells it that the stages before the timestamp have run."""

from collections.abc import Iterator

from msgspec import Struct, field

from ..calls import Call
from ..trace import ops
from ..trace.scopes import source
from .commands import CommandBuffer, Execution, records
from .program import Handles, Part, Program, lowers
from .queues import Queues
from .values import Args, has, number, stages, word


class QueryPool(Struct):
    values: int
    """In the result of one query."""
    timestamps: dict[int, ops.Open] = field(default_factory=dict)

    def take(self, args: Args) -> list[ops.Open]:
        first = args["firstQuery"]
        named = [query for query in self.timestamps if first <= query < first + args["queryCount"]]
        return [self.timestamps.pop(query) for query in named]


class Queries(Part):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.pools: Handles[QueryPool] = Handles("query pool")


@lowers("CreateQueryPool")
def _create(program: Program, call: Call) -> None:
    info = call.args["pCreateInfo"]
    statistics = number(info.get("pipelineStatistics")).bit_count()
    values = {"PIPELINE_STATISTICS": statistics, "TRANSFORM_FEEDBACK_STREAM": 2}.get(
        word(info["queryType"], "QUERY_TYPE")
    )
    program.part(Queries).pools[call.args["pQueryPool"]] = QueryPool(values or 1)


@lowers("DestroyQueryPool")
def _destroy(program: Program, call: Call) -> None:
    program.part(Queries).pools.pop(call.args["queryPool"], None)


@records("WriteTimestamp", "WriteTimestamp2")
def _write_timestamp(buffer: CommandBuffer, args: Args) -> None:
    """One within a render pass counts from the start of the pass."""
    pool, step = buffer.program.part(Queries).pools[args["queryPool"]], buffer.step()
    scope = source(stages(args.get("stage", args.get("pipelineStage", 0))))

    def at_submission(execution: Execution) -> Iterator[ops.Op]:
        if execution.start is None:
            pool.timestamps[args["query"]] = ops.Open(step, scope)
            yield pool.timestamps[args["query"]]

    buffer.ops.insert(buffer.instance.start if buffer.instance else len(buffer.ops), at_submission)
    buffer.has_late, buffer.done = True, set()
    if buffer.instance:
        buffer.instance.start += 1


@lowers("GetQueryPoolResults")
def _read(program: Program, call: Call) -> None:
    if call.result == "VK_SUCCESS" and not has(call.args["flags"], "QUERY_RESULT_PARTIAL_BIT"):
        for timestamp in program.part(Queries).pools[call.args["queryPool"]].take(call.args):
            program.part(Queues).learn(timestamp)


@lowers("ResetQueryPool")
def _reset(program: Program, call: Call) -> None:
    program.part(Queries).pools[call.args["queryPool"]].take(call.args)


@records("ResetQueryPool", "BeginQuery", "EndQuery", "BeginQueryIndexedEXT", "EndQueryIndexedEXT")
@records("InsertDebugUtilsLabelEXT", "SetCheckpointNV")
def _touch_nothing(buffer: CommandBuffer, args: Args) -> None:
    """Commands on one query run in submission order, and a query is in no memory that a program can name."""
