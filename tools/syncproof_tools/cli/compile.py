"""`syncproof compile`: the reference compiler."""

from typing import Annotated

import typer

from syncproof.compiler import Options, compile_graph
from syncproof.compiler.options import LayoutPolicy, PacketPolicy
from syncproof_model.documents import encode, from_source, write_file
from syncproof_model.documents.files import STANDARD_STREAM, source_name

from .common import TOPOLOGY_HELP, GraphArgument, load_graph, load_topology
from .output import require_outputs


def command(
    graph: GraphArgument,
    topology: Annotated[str, typer.Option(metavar="NAME_OR_FILE", help=TOPOLOGY_HELP)] = "single",
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="PLAN", help="Where the plan goes.")
    ] = STANDARD_STREAM,
    alias: Annotated[bool, typer.Option("--alias", help="Let transient resources share memory.")] = False,
    in_flight: Annotated[int | None, typer.Option(metavar="N", help="Repeat, with N frames in flight.")] = None,
    reorder: Annotated[bool, typer.Option(help="Let independent tasks change places.")] = True,
    optimize_lifetimes: Annotated[bool, typer.Option(help="With --alias, order tasks for little memory.")] = True,
    packets: Annotated[PacketPolicy, typer.Option(help="When tasks share a packet.")] = "fewest",
    layouts: Annotated[LayoutPolicy, typer.Option(help="How layouts are chosen.")] = "fewest",
    image_barriers: Annotated[bool, typer.Option(help="Name images in barriers that could be global.")] = True,
    default_queue: Annotated[str | None, typer.Option(metavar="QUEUE", help="Where unpinned tasks run.")] = None,
    explicit_submit: Annotated[
        bool, typer.Option("--explicit-submit", help="Let queues meet only between sections.")
    ] = False,
    load: Annotated[
        list[str] | None, typer.Option(metavar="QUEUE=COST", help="Work that a queue still has to do. Repeatable.")
    ] = None,
    crossing_cost: Annotated[
        float, typer.Option(metavar="COST", help="Spread tasks over queues only if that gains more than this a wait.")
    ] = 0,
) -> None:
    """Compile a graph into a plan of packets, barriers and waits."""
    require_outputs(output, inputs=(graph, topology))
    options = Options(
        alias=alias,
        in_flight=in_flight,
        reorder=reorder,
        optimize_lifetimes=optimize_lifetimes,
        packets=packets,
        layouts=layouts,
        image_barriers=image_barriers,
        default_queue=default_queue,
        explicit_submit=explicit_submit,
        queue_loads=dict(map(_queue_load, load or ())),
        crossing_cost=crossing_cost,
    )
    resolved, queues = load_graph(graph), load_topology(topology)
    with from_source(source_name(graph)):
        plan = compile_graph(resolved, queues, options)
    write_file(output, encode(plan))


def _queue_load(text: str) -> tuple[str, float]:
    queue, _, cost = text.rpartition("=")
    try:
        return queue, float(cost)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not QUEUE=COST", param_hint="--load") from None
