"""Faults in the compiler. Where a comment names a project, the fault is of a kind in that project's `report-` cases."""

from .plant import Fault

CONTRACT_FAULTS = (
    # DXVK
    Fault(
        "indirect-reads-are-not-tracked",
        "compiler.tracking",
        "access = lane, step.position, usage\n",
        'access = lane, step.position, NOTHING if "DRAW_INDIRECT" in usage.stages else usage\n',
    ),
    # Granite
    Fault(
        "depth-waits-in-the-late-tests-only",
        "compiler.usage",
        "stages=(mode.stage,)",
        'stages=(mode.stage.replace("EARLY", "LATE"),)',
    ),
    # wgpu
    Fault(
        "no-barrier-when-the-usage-is-unchanged",
        "compiler.barriers",
        "usage.sharing is None or usage.sharing != destination.sharing",
        "usage is not destination",
    ),
    # Godot
    Fault(
        "only-the-first-slice-is-looked-at",
        "compiler.tracking",
        "in runs:\n                if state.layout != layout",
        "in runs[:1]:\n                if state.layout != layout",
    ),
    # Godot
    Fault(
        "a-write-is-scheduled-before-earlier-readers",
        "compiler.dependencies",
        "followed, members = members, ()",
        "followed, members = followed if shared and not sharing else members, ()",
    ),
    # The validation layers
    Fault("ownership-is-never-transferred", "compiler.changes", "families = state.owner, family", "pass"),
    # The validation layers
    Fault(
        "one-barrier-serves-every-later-reader",
        "compiler.tracking",
        "if usage.kinds <= safe_usage(shown).kinds:",
        "if set(usage.stages) <= set(safe_usage(shown).stages):",
    ),
    # The validation layers
    Fault(
        "the-source-access-of-an-update-is-its-read",
        "compiler.usage",
        "tuple(filter(is_write, _union(usage.access for usage in writers)))",
        "_union(usage.access[:1] for usage in writers)",
    ),
    # VulkanSceneGraph
    Fault(
        "waits-are-at-the-transfer-stages",
        "compiler.assembly",
        "value(lane, within), frames_ago",
        'value(lane, within), ("ALL_TRANSFER",), frames_ago',
    ),
    Fault(
        "byte-ranges-end-one-short",
        "compiler.entries",
        "bytes=region.bytes",
        "bytes=region.bytes and (region.bytes[0], max(region.bytes[1] - 1, 1))",
    ),
    Fault(
        "the-last-overlapped-range-is-missed",
        "compiler.tracking",
        "in runs:\n        accesses +=",
        "in runs[:-1] or runs:\n        accesses +=",
    ),
    Fault(
        "mip-ranges-have-one-level", "compiler.entries", "mips=region.mips", "mips=region.mips and (region.mips[0], 1)"
    ),
    Fault(
        "layer-ranges-start-at-zero",
        "compiler.entries",
        "layers=region.layers",
        "layers=region.layers and (0, region.layers[1])",
    ),
    Fault(
        "stencil-barriers-name-depth",
        "compiler.entries",
        "aspects=region.aspects",
        'aspects=("DEPTH",) if region.aspects else ()',
    ),
    Fault(
        "only-the-latest-reader-is-kept",
        "compiler.tracking",
        "(*state.members, access), state.shown",
        "(access,), state.shown",
    ),
    Fault(
        "only-three-readers-are-kept",
        "compiler.tracking",
        "(*state.members, access), state.shown",
        "(*state.members[-2:], access), state.shown",
    ),
    Fault(
        "a-partial-write-discards",
        "compiler.usage",
        "needs_contents=mode.needs_contents",
        "needs_contents=bool(mode.reads) or mode.concurrent",
    ),
    Fault(
        "a-concurrent-write-discards",
        "compiler.usage",
        "needs_contents=mode.needs_contents",
        "needs_contents=mode.needs_contents and not (mode.concurrent and not mode.reads)",
    ),
    Fault(
        "all-concurrent-writes-are-twins",
        "compiler.usage",
        "sharing=mode.twins if",
        "sharing=mode.twins and frozenset(mode.access) if",
    ),
    Fault(
        "a-task-keeps-only-its-first-overlapping-use",
        "compiler.claims",
        "reduce(combine, [usage_of(mode, layout) for mode in modes])",
        "usage_of(modes[0], layout)",
    ),
    Fault(
        "concurrent-resources-are-transferred",
        "compiler.claims",
        "Copy(resource, index, False, has_owner(resource)",
        'Copy(resource, index, False, resource.kind != "domain"',
    ),
    Fault(
        "the-release-omits-the-transition",
        "compiler.tracking",
        "sources, NOTHING, layouts, families)",
        "sources, NOTHING, None, families)",
    ),
    Fault(
        "a-release-ignores-readers-on-sibling-queues",
        "compiler.tracking",
        "releaser.follow(other, position)",
        "pass",
    ),
    Fault(
        "imports-start-in-family-zero",
        "compiler.arrivals",
        "State(start.layout, start.family,",
        "State(start.layout, start.family and 0,",
    ),
    Fault("the-final-family-is-ignored", "compiler.endings", "final.family if copy.has_owner else None", "None"),
    Fault(
        "the-final-transition-discards",
        "compiler.endings",
        "layouts = state.layout, goal.layout",
        "layouts = UNDEFINED, goal.layout",
    ),
    Fault("after-is-dropped-across-queues", "compiler.frames", "step.follow(earlier.lane, earlier.position)", "pass"),
    Fault(
        "the-earlier-of-two-needs-is-kept",
        "compiler.steps",
        "self.needs[lane] < position",
        "self.needs[lane] > position",
    ),
    Fault(
        "one-wait-stands-for-all-queues",
        "compiler.waits",
        "for wait in waits)",
        "for wait in waits[:1])",
    ),
    Fault(
        "a-third-queue-is-assumed-to-be-up-to-date",
        "compiler.elision",
        "brings[lane] = position",
        "brings = [position] * len(known)",
    ),
    Fault(
        "buffer-barriers-count-as-global",
        "compiler.barriers",
        "need.destination, False)",
        "need.destination, True)",
    ),
    Fault(
        "a-barrier-is-hoisted-above-its-source",
        "compiler.barriers",
        "max([item.newest for item in wanted])",
        "min([item.newest for item in wanted])",
    ),
    Fault(
        "domains-get-no-barrier",
        "compiler.barriers",
        "if usage.stages and (fixed",
        'if usage.stages and requirement.copy.resource.kind != "domain" and (fixed',
    ),
)
"""Those that graphs of the contract's fields alone can show."""

EXTENSION_FAULTS = (
    # Daxa
    Fault(
        "an-alias-does-not-wait-for-its-predecessor",
        "compiler.handover",
        "undefined(copy, accesses)",
        "undefined(copy, ())",
    ),
    Fault(
        "lifetimes-that-touch-share-memory",
        "compiler.aliasing",
        "heap.take(need, lifetime)",
        "heap.take(need, (lifetime[0], max(lifetime[0], lifetime[1] - 1)))",
    ),
    Fault(
        "one-frame-too-few-is-in-flight",
        "compiler.elision",
        "(in_flight - 1)",
        "max(in_flight - 2, 0)",
    ),
    Fault("history-barriers-name-the-current-copy", "compiler.entries", "copy.previous,", "False,"),
    Fault("the-host-gets-no-barrier", "compiler.tracking", "self._show_to_host(step, requirement)", "pass"),
    Fault("awaits-are-ignored", "compiler.frames", "for name in task.awaits:", "for name in ():"),
)
