"""A task graph compiler that owes nothing to the reference, and works as Daxa does, with Daxa's faults to plant.

It tracks whole resources, shares them all, keeps images in GENERAL, runs tasks in batches and clears what persists
before the first frame. As a script it is an adapter, with the faults that its arguments name.
"""

import json
import sys

FEATURES = dict.fromkeys(("exclusive_sharing", "double_buffering", "many_graphics_queues", "import_layouts"), False)
FEATURES |= dict.fromkeys(("invalid_graphs", "finals", "named_layouts", "domains", "acceleration_structures"), False)
FEATURES |= dict.fromkeys(("aliasing", "in_flight", "concurrent_across_stages"), True)
FAULTS = (
    "buffer-takes-over-with-no-barrier",
    "image-takes-over-from-no-stage",
    "persistent-lifetime-ends-early",
    "frames-share-transients-unordered",
    "depth-image-is-cleared-to-a-colour",
    "read-on-two-queues-is-refused",
    "queue-joins-only-through-a-use",
    "second-reader-leaves-a-batch-empty",
)
SLOT = 1 << 17
ALL, NONE = ["ALL_COMMANDS"], []


class Invalid(Exception):
    pass


def barrier(source, destination, **more):
    masks = {"src_access": ["MEMORY_WRITE"] * bool(source), "dst_access": ["MEMORY_READ", "MEMORY_WRITE"]}
    return {"src_stages": source, "dst_stages": destination, **masks, **more}


def ways_of(tasks):
    """For each resource: `read`, `concurrent`, or `write` where nothing may go beside."""
    found = {}
    for use in (use for task in tasks for use in task["uses"]):
        writes = "WRITE" in str(use["access"])
        way = "read" if not writes else "concurrent" if use.get("concurrent") else "write"
        found[use["resource"]] = way if found.get(use["resource"], way) == way else "write"
    return found


def stages_of(batch, name):
    return sorted({use["stage"] for task in batch for use in task["uses"] if use["resource"] == name})


def batches_of(tasks):
    batches = []
    for task in tasks:
        held = ways_of(batches[-1]) if batches else {}
        clashes = any(name in held and (way == "write" or way != held[name]) for name, way in ways_of([task]).items())
        if clashes or not batches or task.get("after"):
            batches.append([])
        batches[-1].append(task)
    return batches


def compile_graph(graph, topology, options, faults=()):
    resources, queues = {each["id"]: each for each in graph["resources"]}, topology["queues"]
    main = next(queue["id"] for queue in queues if "graphics" in queue["caps"])
    tasks = [{"queue": main, **task} for task in graph["tasks"]]
    if "queue-joins-only-through-a-use" in faults:
        tasks = [task for task in tasks if any(other["uses"] for other in tasks if other["queue"] == task["queue"])]
    batches, is_serial = batches_of(tasks), {task["queue"] for task in tasks} <= {main}
    users = {name: [n for n, batch in enumerate(batches) if stages_of(batch, name)] for name in resources}
    users = {name: found for name, found in users.items() if found}
    lifetime = {name: resources[name].get("lifetime", "transient") for name in users}
    trip_over(faults, batches, users, resources)

    memory, predecessors = (
        place(faults, users, lifetime, len(batches)) if options.get("alias") and is_serial else ([], {})
    )
    kept = [name for name in users if lifetime[name] == "persistent"]
    clears = [{"resource": name, "stage": "CLEAR", "access": ["TRANSFER_WRITE"]} for name in kept]
    own = [{"id": "first clear", "once": True, "needs": ["graphics"], "uses": clears}] * bool(kept)

    def start(name, source, destination):
        layouts = {"resource": name, "old_layout": "UNDEFINED", "new_layout": "GENERAL"}
        if resources[name]["kind"] == "image":
            return [barrier(source, destination, **layouts)]
        return [barrier(source, destination)] * bool(source)

    def before(number, name):
        """The barriers that a resource needs ahead of a batch of the only queue."""
        earlier, wanted = [n for n in users[name] if n < number], stages_of(batches[number], name)
        if earlier:
            return [barrier(sorted({stage for n in earlier for stage in stages_of(batches[n], name)}), wanted)]
        forgets = (
            "image-takes-over-from-no-stage" if "format" in resources[name] else "buffer-takes-over-with-no-barrier"
        )
        source = ALL if predecessors.get(name) and forgets not in faults else NONE
        return start(name, source or NONE, wanted) if lifetime[name] == "transient" else []

    def frame(is_first):
        opening = [{"barriers": [barrier(ALL, ALL)]}]
        if "frames-share-transients-unordered" in faults and set(lifetime.values()) == {"transient"}:
            opening = []
        if is_first and own:
            opening += calls(entry for name in kept for entry in start(name, NONE, ALL))
            opening += [{"task": "first clear"}, {"barriers": [barrier(ALL, ALL)]}]
        if is_serial:
            for number, batch in enumerate(batches):
                opening += calls(entry for name in ways_of(batch) for entry in before(number, name))
                opening += [{"task": task["id"]} for task in batch]
            return [{"queue": main, "commands": opening, "signal": {"value": 1}}]
        opening += calls(entry for name in users if lifetime[name] == "transient" for entry in start(name, ALL, ALL))
        return in_step([{main: opening}, *map(by_queue, batches), {main: []}])

    plan = {"format": "syncproof.plan/1", "queues": queues, "packets": frame(True), "memory": memory or None}
    if "in_flight" in options:
        plan["repeat"] = {"in_flight": options["in_flight"], "packets": frame(False)}
    return {"plan": plan} | ({"own": {"tasks": own}} if own else {})


def calls(entries):
    return [{"barriers": [entry]} for entry in entries]


def by_queue(batch):
    commands = {task["queue"]: [{"barriers": [barrier(ALL, ALL)]}] for task in batch}
    for task in batch:
        commands[task["queue"]].append({"task": task["id"]})
    return commands


def in_step(submits):
    """All queues meet between one submit and the next."""
    packets, reached = [], {}
    for value, submit in enumerate(submits, 1):
        for queue, commands in submit.items():
            waits = [{"queue": other, "value": at} for other, at in reached.items() if other != queue]
            packets.append({"queue": queue, "waits": waits, "commands": commands, "signal": {"value": value}})
        reached |= dict.fromkeys(submit, value)
    return packets


def place(faults, users, lifetime, count):
    """Each resource takes the first slot that is free for all of its batches."""
    lasting = range(max(count - ("persistent-lifetime-ends-early" in faults), 1))
    spans = {
        name: range(found[0], found[-1] + 1) if lifetime[name] == "transient" else lasting
        for name, found in users.items()
    }
    slots, memory, predecessors = [], [], {}
    for name in sorted((name for name in users if lifetime[name] != "imported"), key=lambda name: spans[name].start):
        free = (slot for slot in slots if spans[slot[-1]].stop <= spans[name].start)
        if (slot := next(free, None)) is None:
            slots.append(slot := [])
        predecessors[name] = slot[:]
        slot.append(name)
        memory.append({"resource": name, "heap": 0, "offset": slots.index(slot) * SLOT, "size": SLOT})
    return memory, predecessors


def trip_over(faults, batches, users, resources):
    """The faults that end in an assertion."""
    for name, found in users.items():
        first, last = ([task for task in batches[n] if stages_of([task], name)] for n in (found[0], found[-1]))
        if "depth-image-is-cleared-to-a-colour" in faults and resources[name].get("lifetime") == "persistent":
            assert not resources[name].get("format", "").startswith("D"), "a colour value for a depth image"
        is_shared = any(len({task["queue"] for task in batches[n] if stages_of([task], name)}) > 1 for n in found)
        if "read-on-two-queues-is-refused" in faults and is_shared and ways_of(last)[name] == "write":
            raise Invalid("two queues use one resource, whose last access is a write")
        if "second-reader-leaves-a-batch-empty" in faults and found[0] == 0 and len(found) > 1:
            assert not (len(first) == len(batches[0]) == 2 and ways_of(first)[name] == "read"), "batch 0 is empty"


if __name__ == "__main__":
    print(json.dumps({"format": "syncproof.adapter/1", "name": "batching", "features": FEATURES}), flush=True)
    for request in map(json.loads, sys.stdin):
        try:
            reply = {"unsupported": "it only compiles"}
            if request["op"] == "compile":
                reply = compile_graph(request["graph"], request["topology"], request.get("options", {}), sys.argv[1:])
        except Invalid as why:
            reply = {"invalid": str(why)}
        print(json.dumps({"id": request["id"], **reply}), flush=True)
