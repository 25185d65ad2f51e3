"""Faults in the compiler. Where a comment names a project, the fault is of a kind in that project's `report-` cases."""

from .plant import Fault

CONTRACT_FAULTS = (
    # DXVK
    Fault(
        "indirect-reads-are-not-tracked",
        "compiler.synchronization.tracking",
        "access = Access(timeline, step.position, usage)",
        'access = Access(timeline, step.position, NOTHING if "DRAW_INDIRECT" in usage.stages else usage)',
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
        "compiler.synchronization.barriers",
        "source.usage.group is not None and source.usage.group == destination.group",
        "source.usage is destination",
    ),
    # Godot
    Fault(
        "only-the-first-slice-is-looked-at",
        "compiler.synchronization.tracking",
        "state, change = piece.value, None",
        "state, change = pieces[0].value, None",
    ),
    # Godot
    Fault(
        "a-write-is-scheduled-before-earlier-readers",
        "compiler.dependencies.hazards",
        "builder.complete(group.members), ()",
        "group.follows if group.key and not key else builder.complete(group.members), ()",
    ),
    # The validation layers
    Fault(
        "ownership-is-never-transferred",
        "compiler.synchronization.state",
        "if keep and owner != family",
        "if False and owner != family",
    ),
    # The validation layers
    Fault(
        "one-barrier-serves-every-later-reader",
        "compiler.synchronization.tracking",
        "if usage.kinds <= state.safe_on(timeline).kinds:",
        "if set(usage.stages) <= set(state.safe_on(timeline).stages):",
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
        "compiler.synchronization.assembly",
        "value(timeline, within), frames_ago",
        'value(timeline, within), ("ALL_TRANSFER",), frames_ago',
    ),
    Fault(
        "byte-ranges-end-one-short",
        "compiler.synchronization.entries",
        "bytes=region.bytes",
        "bytes=region.bytes and (region.bytes[0], max(region.bytes[1] - 1, 1))",
    ),
    Fault(
        "the-last-overlapped-range-is-missed",
        "compiler.synchronization.state",
        "in pieces:\n        accesses +=",
        "in pieces[:-1] or pieces:\n        accesses +=",
    ),
    Fault(
        "mip-ranges-have-one-level",
        "compiler.synchronization.entries",
        "mips=region.mips",
        "mips=region.mips and (region.mips[0], 1)",
    ),
    Fault(
        "layer-ranges-start-at-zero",
        "compiler.synchronization.entries",
        "layers=region.layers",
        "layers=region.layers and (0, region.layers[1])",
    ),
    Fault(
        "stencil-barriers-name-depth",
        "compiler.synchronization.entries",
        "aspects=region.aspects",
        'aspects=("DEPTH",) if region.aspects else ()',
    ),
    Fault(
        "only-the-latest-reader-is-kept",
        "compiler.synchronization.tracking",
        "with_member(state.members, access)",
        "(access,)",
    ),
    Fault(
        "only-three-readers-are-kept",
        "compiler.synchronization.tracking",
        "with_member(state.members, access)",
        "(*state.members[-2:], access)",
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
        "(mode.stage, frozenset(mode.access)) if",
        "frozenset(mode.access) if",
    ),
    Fault(
        "a-task-keeps-only-its-first-overlapping-use",
        "compiler.dependencies.uses",
        "reduce(combine, [usage_of(mode, layout) for mode in modes_in[span]])",
        "usage_of(modes_in[span][0], layout)",
    ),
    Fault(
        "concurrent-resources-are-transferred",
        "compiler.dependencies.resources",
        "[], has_owner(info),",
        '[], info.kind != "domain",',
    ),
    Fault(
        "the-release-omits-the-transition",
        "compiler.synchronization.tracking",
        "sources, NOTHING, change)",
        "sources, NOTHING, Change(None, None, change.src_family, change.dst_family))",
    ),
    Fault(
        "a-release-ignores-readers-on-sibling-queues",
        "compiler.synchronization.requests",
        "releaser.follow(source.timeline, source.position)",
        "pass",
    ),
    Fault(
        "imports-start-in-family-zero",
        "compiler.synchronization.acquires",
        "part.family, part.has_contents or",
        "part.family and 0, part.has_contents or",
    ),
    Fault(
        "the-final-family-is-ignored",
        "compiler.synchronization.final_states",
        "final.family if resource.has_owner else None",
        "None",
    ),
    Fault(
        "the-final-transition-discards",
        "compiler.synchronization.tracking",
        "    if change.src_family is not None:\n",
        "    if change.new_layout and usage is ANYTHING:\n"
        '        change = Change("UNDEFINED", change.new_layout, change.src_family, change.dst_family)\n'
        "    if change.src_family is not None:\n",
    ),
    Fault(
        "after-is-dropped-across-queues",
        "compiler.synchronization.frames",
        "step.follow(earlier.timeline, earlier.position)",
        "pass",
    ),
    Fault(
        "the-earlier-of-two-needs-is-kept",
        "compiler.synchronization.steps",
        "self.needs[timeline] < position",
        "self.needs[timeline] > position",
    ),
    Fault(
        "one-wait-stands-for-all-queues",
        "compiler.synchronization.waits",
        "in sorted(waits):",
        "in sorted(waits[:1]):",
    ),
    Fault(
        "a-third-queue-is-assumed-to-be-up-to-date",
        "compiler.optimizations.elision",
        "brings[timeline] = position",
        "brings = [position] * len(known)",
    ),
    Fault(
        "buffer-barriers-count-as-global",
        "compiler.optimizations.chains",
        "scopes = _scopes_of(source, destination, is_global)",
        "scopes = _scopes_of(source, destination, True)",
    ),
    Fault(
        "a-barrier-is-hoisted-above-its-source",
        "compiler.synchronization.barriers",
        "max([entry.after for entry in entries])",
        "min([entry.after for entry in entries])",
    ),
    Fault(
        "domains-get-no-barrier",
        "compiler.synchronization.barriers",
        "if source.usage.stages and (",
        'if source.usage.stages and request.resource.info.kind != "domain" and (',
    ),
)
"""Those that graphs with the basic features alone can show."""

EXTENSION_FAULTS = (
    # Daxa
    Fault(
        "an-alias-does-not-wait-for-its-predecessor",
        "compiler.synchronization.aliases",
        "members=earlier",
        "members=()",
    ),
    Fault(
        "lifetimes-that-touch-share-memory",
        "compiler.scheduling.heaps",
        "lifetime.first, lifetime.last + 1",
        "lifetime.first, max(lifetime.first + 1, lifetime.last)",
    ),
    Fault(
        "one-frame-too-few-is-in-flight", "compiler.optimizations.elision", "(in_flight - 1)", "max(in_flight - 2, 0)"
    ),
    Fault(
        "history-barriers-name-the-current-copy",
        "compiler.synchronization.entries",
        "request.resource.previous,",
        "False,",
    ),
    Fault(
        "the-host-gets-no-barrier",
        "compiler.synchronization.requests",
        "self._make_visible_to_host(step, request)",
        "pass",
    ),
    Fault(
        "awaits-are-ignored",
        "compiler.synchronization.frames",
        "for name in graph.tasks[task].awaits:",
        "for name in ():",
    ),
)
