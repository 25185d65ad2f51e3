"""The outside compiler of `batching`, as an implementation that compiles and as one that executes."""

import msgspec
from msgspec.structs import replace

from syncproof_conformance.adapter.messages import spell_out
from syncproof_fuzz.features import EXECUTED, Features
from syncproof_fuzz.implementation import Amended, Execution, Own, Refused, Unsupported
from syncproof_fuzz.streams import Buffer, Commands, Dependency, Stream, Sync
from syncproof_model.calls import Call
from syncproof_model.documents import Plan, from_builtins
from tests.conform import batching


class Batching:
    """The outside compiler, within this process."""

    name, features = "batching", Features(**batching.FEATURES)

    def __init__(self, *faults):
        self.faults = faults

    def compile(self, graph, topology, options):
        try:
            reply = batching.compile_graph(spell_out(graph), msgspec.to_builtins(topology), options, self.faults)
        except batching.Invalid as why:
            raise Refused(str(why)) from None
        return Amended(from_builtins(reply["plan"], Plan), from_builtins(reply.get("own", {}), Own))

    def submit(self, *_):
        raise Unsupported("it only compiles")


class Executing(Batching):
    """It makes the calls of its plans, with a label for each task and nothing within it."""

    features = replace(EXECUTED, many_queues=True, many_graphics_queues=False, pins=True, after=True)
    features = replace(features, exclusive_sharing=False, concurrent_sharing=True, concurrent_across_stages=True)

    def forget(self):
        pass

    def execute(self, graph, topology, options, frames):
        plan, own = self.compile(graph, topology, options | {"in_flight": frames})
        stream, numbers = Stream(), {queue.id: number for number, queue in enumerate(plan.queues)}
        objects = create_all(stream, graph, plan)
        timelines = {queue: stream.semaphore(0) for queue in numbers}
        for frame, packet in ((n, each) for n in range(frames) for each in plan.frame(n)):
            commands = Commands(stream, numbers[packet.queue] % 2)
            for command in packet.commands:
                if command.barriers:
                    commands.barriers([dependency(entry, objects) for entry in command.barriers])
                elif command.task == "first clear":
                    for it in (objects[use.resource] for use in own.tasks[0].uses):
                        commands.fill(it) if isinstance(it, Buffer) else commands.clear(it.at(layout="GENERAL"))
                else:
                    with commands.label(command.task):
                        pass
            waits = [Sync(timelines[wait.queue], 1000 * frame + wait.value) for wait in packet.waits]
            commands.submit(waits, [Sync(timelines[packet.queue], 1000 * frame + packet.signal.value)])
        made = enumerate(line["function"] for line in stream.lines[1:])
        return Execution([], [Call(index, each["name"], 1, each.get("return"), each["args"]) for index, each in made])


def create_all(stream, graph, plan):
    heap, places, objects = stream.memory(1 << 24), {each.resource: each.offset for each in plan.memory or ()}, {}
    for each in graph.resources:
        place = {"memory": heap, "offset": places[each.id], "shared": True} if each.id in places else {"shared": True}
        if each.format:
            objects[each.id] = stream.image(each.format, mips=each.mips, layers=each.layers, **place)
        else:
            objects[each.id] = stream.buffer(each.size, **place)
        stream.name(objects[each.id], each.id)
        if each.format and each.lifetime == "imported":
            commands = Commands(stream)
            commands.barrier("", "ALL_COMMANDS", objects[each.id], ("UNDEFINED", "GENERAL"))
            commands.submit()
            stream.wait_idle()
    return objects


def dependency(entry, objects):
    sides = (entry.src_stages, entry.src_access), (entry.dst_stages, entry.dst_access)
    scopes = (f"{'|'.join(stages)}:{'|'.join(access)}" for stages, access in sides)
    return Dependency(*scopes, objects.get(entry.resource), entry.new_layout and (entry.old_layout, entry.new_layout))
