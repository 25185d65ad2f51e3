"""Times lint against one whole check, on reference plans and on plans with a full barrier after every task.

Run as `python -m benchmarks.lint [TASKS]`. With graph files in place of TASKS, it times `lint`, `view` and `explain` as
whole processes, on the reference's plan for each and on one with no barriers. Times are CPU time.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from benchmarks.workloads import make
from syncproof.compiler import Options, compile_graph, measure
from syncproof_model.documents import (
    TOPOLOGIES,
    Barrier,
    Command,
    Graph,
    Packet,
    Plan,
    encode,
    from_builtins,
    read,
    resolve_graph,
)
from syncproof_model.fast import check
from syncproof_model.lint import lint
from syncproof_model.lint.sites import changed, is_barrier_write, sites_of

EVERYTHING = ("ALL_COMMANDS",), ("MEMORY_READ", "MEMORY_WRITE")
FULL_BARRIER = Barrier(None, *EVERYTHING, *EVERYTHING)


def with_full_barriers(plan: Plan) -> Plan:
    """Transitions and transfers stay. All other barriers give way to a full one after every task."""
    plain = (site for site, _, item in sites_of(plan) if isinstance(item, Barrier) and not is_barrier_write(item))
    packets = []
    for packet in changed(plan, dict.fromkeys(plain)).packets:
        pairs = (
            (command, Command(barriers=(FULL_BARRIER,))) if command.task else (command,) for command in packet.commands
        )
        packets.append(replace(packet, commands=tuple(command for pair in pairs for command in pair)))
    return replace(plan, packets=tuple(packets))


def main(tasks: int = 1000) -> None:
    print(
        "| graph | plan | lint | in whole checks | barrier entries, before and after |\n| --- | --- | --- | --- | --- |"
    )
    for shape in ("frame", "random", "ranges", "mips"):
        graph = resolve_graph(from_builtins(make(shape, tasks, 0), Graph))
        plans = {
            "reference, `discrete`": compile_graph(graph, TOPOLOGIES["discrete"]),
            "the same, aliased and repeating": compile_graph(
                graph, TOPOLOGIES["discrete"], Options(alias=True, in_flight=2)
            ),
            "full barriers, `single`": with_full_barriers(compile_graph(graph, TOPOLOGIES["single"])),
        }
        for name, plan in plans.items():
            started = time.process_time()
            assert check(graph, plan).ok
            checked = time.process_time()
            lean = lint(graph, plan).plan
            seconds = time.process_time() - checked
            entries = " to ".join(f"{measure(graph, each).barrier_entries:,}" for each in (plan, lean))
            print(
                f"| `{shape}` | {name} | {seconds:.2f} s | {seconds / (checked - started):.0f} | {entries} |",
                flush=True,
            )


def time_commands(files: list[str]) -> None:
    print("| graph | plan | `lint` | `view` | `explain --task` | `explain` |\n| --- | --- | --- | --- | --- | --- |")
    for file in files:
        graph = resolve_graph(read(file, Graph))
        right = compile_graph(graph, TOPOLOGIES["discrete"])
        bare = Plan(right.queues, (Packet("gfx0", commands=tuple(Command(task.id) for task in graph.tasks)),))
        for name, plan in (("right", right), ("no barriers", bare)):
            with TemporaryDirectory() as folder:
                (path := Path(folder, "plan.json")).write_bytes(encode(plan))
                commands = (
                    ["lint", file, str(path)],
                    ["view", file, str(path), "-o", f"{folder}/page.html"],
                    ["explain", file, str(path), "--task", graph.tasks[-1].id],
                    ["explain", file, str(path)],
                )
                times = " | ".join(f"{seconds_for(command):.1f} s" for command in commands)
            print(f"| {Path(file).name} | {name} | {times} |", flush=True)


def seconds_for(command: list[str]) -> float:
    before = os.times()
    ran = subprocess.run([Path(sys.executable).with_name("syncproof"), *command], capture_output=True, check=False)
    assert ran.returncode in (0, 1), ran.stderr
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


if __name__ == "__main__":
    if all(map(str.isdigit, sys.argv[1:])):
        main(*map(int, sys.argv[1:]))
    else:
        time_commands(sys.argv[1:])
