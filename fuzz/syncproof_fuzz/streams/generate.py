"""Programs that are right by construction: steps are drawn at random, and the tracker orders each after the last."""

from collections.abc import Callable, Sequence
from typing import Any

from ..choices import Choices
from .commands import RESUMING, SUSPENDING, Commands
from .dependencies import Dependency
from .passes import Attachment, Subpass, SubpassDependency
from .programs import Program, Use
from .resources import Buffer, Image
from .stream import IMAGE_BYTES, QUEUES_EACH, Stream, Sync
from .tracker import EVERYTHING, Cell, Kind, Need, Tracker, scope

_OUTPUT = "COLOR_ATTACHMENT_OUTPUT"
_COLOUR = frozenset({(_OUTPUT, "COLOR_ATTACHMENT_READ"), (_OUTPUT, "COLOR_ATTACHMENT_WRITE")})
_DEPTH = frozenset(
    (f"{when}_FRAGMENT_TESTS", f"DEPTH_STENCIL_ATTACHMENT_{what}")
    for when in ("EARLY", "LATE")
    for what in ("READ", "WRITE")
)
_INPUT = frozenset({("FRAGMENT_SHADER", "INPUT_ATTACHMENT_READ")})
_BUFFER_USES = (
    ("STORAGE_BUFFER", "read", "SHADER_STORAGE_READ"),
    ("UNIFORM_BUFFER", "read", "UNIFORM_READ"),
    ("UNIFORM_TEXEL_BUFFER", "read", "SHADER_SAMPLED_READ"),
    ("STORAGE_BUFFER", "write", "SHADER_STORAGE_WRITE"),
    ("STORAGE_BUFFER", "write", "SHADER_STORAGE_WRITE"),
    ("STORAGE_BUFFER", "atomic", "SHADER_STORAGE_READ SHADER_STORAGE_WRITE"),
)
_IMAGE_USES = (
    ("SAMPLED_IMAGE", "read", "SHADER_SAMPLED_READ"),
    ("COMBINED_IMAGE_SAMPLER", "read", "SHADER_SAMPLED_READ"),
    ("STORAGE_IMAGE", "read", "SHADER_STORAGE_READ"),
    ("STORAGE_IMAGE", "write", "SHADER_STORAGE_WRITE"),
)
_CELL_BYTES = 1024
_TABLE_LAYERS = 16


def right_program(choices: Choices, most_steps: int = 8) -> Stream:
    return _Generator(choices).run(most_steps)


def _kinds(stage: str, accesses: str) -> frozenset[Kind]:
    return frozenset((stage, access) for access in accesses.split())


class _Generator:
    def __init__(self, choices: Choices) -> None:
        self._choices, self._stream = choices, Stream()
        self._tracker = Tracker(choices, self._stream)
        self._queues = choices.pick(((0,), (0, 1), (0, 2), (0, 4), (0, 1, 2, 4)))
        self._pools: dict[str, list[Cell]] = {}
        self._taken: list[Cell] = []
        self._swapchain: tuple[int, list[Image]] | None = None
        self._frames = 0
        self._heap = 0
        self._table: tuple[list[Cell], Program, int, int] | None = None
        self._tenant: Cell | None = None

    def run(self, most_steps: int) -> Stream:
        anywhere: list[Callable[[int], None]] = [self._fill, self._copy, self._copy, self._resubmit]
        compute = [self._dispatch, self._dispatch, self._clear, self._bindless]
        graphics = [self._blit, self._rendering, self._render_pass, self._render_pass, self._frame, self._alias]
        for _ in self._choices.repeat(2, most_steps, 85):
            queue, self._taken = self._choices.pick(self._queues), []
            steps = [anywhere + compute + graphics, anywhere + compute, anywhere][queue // QUEUES_EACH]
            self._choices.pick(steps)(queue)
            if self._choices.chance(15):
                self._tracker.flush(queue)
        for queue in self._queues:
            self._tracker.flush(queue)
        return self._stream

    def _cell(self, pool: str) -> Cell:
        """One that this step has not taken. There are few, so that steps meet."""
        cells = self._pools.setdefault(pool, [])
        if not set(cells) - set(self._taken):
            cells += self._new_cells(pool)
        self._taken.append(self._choices.pick([cell for cell in cells if cell not in self._taken]))
        return self._taken[-1]

    def _new_cells(self, pool: str) -> list[Cell]:
        stream, shared = self._stream, self._choices.chance(40)
        parts: Sequence[Buffer | Image]
        if pool == "buffer":
            buffer = stream.buffer(2 * _CELL_BYTES, shared=shared)
            parts = buffer[:_CELL_BYTES], buffer[_CELL_BYTES:]
        elif pool == "colour":
            image = stream.image(layers=2, shared=shared)
            parts = image.at(layer=0), image.at(layer=1)
        elif pool == "depth":
            parts = [stream.image(self._choices.pick(("D32_SFLOAT", "D32_SFLOAT_S8_UINT")))]
        else:
            parts = [stream.image(samples=4)]
        return [Cell(part, shared and len(parts) > 1) for part in parts]

    def _need(self, cell: Cell, kinds: frozenset[Kind], layout: str, *, replaces: bool = False) -> Need:
        """An image stays in `GENERAL` half the time, so that not every step needs a transition."""
        is_image = isinstance(cell.part, Image)
        general = self._choices.chance(70 if cell.layout == "GENERAL" else 30)
        return Need(cell, kinds, ("GENERAL" if general else layout) if is_image else "", replaces)

    def _record(self, queue: int, needs: Sequence[Need], record: Callable[[Commands], object]) -> None:
        self._tracker.prepare(queue, needs)
        self._inline_or_not(self._tracker.commands(queue), self._choices.chance(20), record)

    def _inline_or_not(self, commands: Commands, secondary: bool, record: Callable[[Commands], object]) -> None:
        inner = Commands(self._stream, within=commands) if secondary else commands
        record(inner)
        if secondary:
            commands.execute(inner)

    def _fill(self, queue: int, cell: Cell | None = None) -> None:
        need = Need(cell or self._cell("buffer"), _kinds("CLEAR", "TRANSFER_WRITE"), replaces=True)
        part: Any = need.part
        self._record(queue, [need], lambda commands: commands.fill(part))

    def _clear(self, queue: int, cell: Cell | None = None) -> None:
        kinds = _kinds("CLEAR", "TRANSFER_WRITE")
        need = self._need(cell or self._cell("colour"), kinds, "TRANSFER_DST_OPTIMAL", replaces=True)
        part: Any = need.part
        self._record(queue, [need], lambda commands: commands.clear(part))

    def _transfer_needs(self, stage: str, source: Cell, destination: Cell) -> list[Need]:
        read = self._need(source, _kinds(stage, "TRANSFER_READ"), "TRANSFER_SRC_OPTIMAL")
        return [read, self._need(destination, _kinds(stage, "TRANSFER_WRITE"), "TRANSFER_DST_OPTIMAL")]

    def _copy(self, queue: int, source: Cell | None = None) -> None:
        """In two halves with nothing between them, which is right because they share no byte and no texel."""
        pools = self._choices.pick(("buffer", "colour")), self._choices.pick(("buffer", "colour"))
        needs = self._transfer_needs("COPY", source or self._cell(pools[0]), self._cell(pools[1]))
        two = self._choices.chance(30)

        def half(part: Buffer | Image, number: int) -> Buffer | Image:
            return part.box(8 * number, 0, 8, 16) if isinstance(part, Image) else part[512 * number :][:512]

        halves = [(half(needs[0].part, n), half(needs[1].part, n)) for n in range(self._choices.between(1, 2))]
        self._record(queue, needs, lambda commands: [commands.copy(*pair, two=two) for pair in halves])

    def _blit(self, queue: int) -> None:
        needs = self._transfer_needs("BLIT", self._cell("colour"), self._cell("colour"))
        parts: list[Any] = [need.part for need in needs]
        self._record(queue, needs, lambda commands: commands.blit(parts[0], parts[1].box(4, 4, 8, 8)))

    def _shader_uses(self, stages: Sequence[str], least: int, *, may_write: bool) -> tuple[list[Need], list[Use]]:
        needs, uses = [], []
        for _ in self._choices.repeat(least, 3, 45):
            pool, table = self._choices.pick((("buffer", _BUFFER_USES), ("colour", _IMAGE_USES)))
            mode: Any
            kind, mode, accesses = self._choices.pick([row for row in table if may_write or row[1] == "read"])
            stage, layout = self._choices.pick(stages), "GENERAL" if "STORAGE" in kind else "SHADER_READ_ONLY_OPTIMAL"
            needs.append(self._need(self._cell(pool), _kinds(f"{stage}_SHADER", accesses), layout))
            uses.append(Use(kind, mode, needs[-1].part, stage))
        return needs, uses

    def _dispatch(self, queue: int) -> None:
        needs, uses = self._shader_uses(["COMPUTE"], 1, may_write=True)
        extra: dict[str, Any] = {}
        if self._choices.chance(20):
            needs.append(Need(self._cell("buffer"), _kinds("DRAW_INDIRECT", "INDIRECT_COMMAND_READ")))
            extra["indirect"] = needs[-1].part
        self._record(queue, needs, lambda commands: commands.dispatch(*uses, **extra))

    def _bindless(self, queue: int) -> None:
        """One pipeline and one set for the whole program, with a table that is indexed at run time."""
        if self._table is None:
            atlas = self._stream.image(size=(4, 4, 1), layers=_TABLE_LAYERS, shared=True)
            cells = [Cell(atlas, True), self._cell("colour"), self._cell("colour")]
            views: list[Any] = [*(atlas.at(layer=n) for n in range(atlas.layers)), cells[1].part, cells[2].part]
            program = Program(self._stream, [Use("SAMPLED_IMAGE", "read", views, element=None)])
            self._table = cells, program, program.compute_pipeline(), program.filled_set()
        cells, program, pipeline, descriptors = self._table

        def record(commands: Commands) -> None:
            commands.record("BindPipeline", pipelineBindPoint=program.bind_point, pipeline=pipeline)
            commands.bind(program, descriptors)
            commands.dispatch()

        sampled = _kinds("COMPUTE_SHADER", "SHADER_SAMPLED_READ")
        self._record(queue, [Need(cell, sampled, "GENERAL") for cell in cells], record)

    def _draw(self, has_depth: bool, *inputs: Use) -> tuple[list[Need], Callable[[Commands], object]]:
        needs, uses = self._shader_uses(["FRAGMENT", "VERTEX"], 0, may_write=False)
        extra: dict[str, Any] = {
            "state": " ".join(self._choices.some(["blend"], 30) + ["depth-test depth-write"] * has_depth)
        }
        for name, stage, access in (
            ("vertices", "VERTEX_ATTRIBUTE_INPUT", "VERTEX_ATTRIBUTE_READ"),
            ("indices", "INDEX_INPUT", "INDEX_READ"),
            ("indirect", "DRAW_INDIRECT", "INDIRECT_COMMAND_READ"),
        ):
            if self._choices.chance(20):
                needs.append(Need(self._cell("buffer"), _kinds(stage, access)))
                extra[name] = needs[-1].part
        times = self._choices.between(1, 2)
        return needs, lambda commands: [commands.draw(*inputs, *uses, **extra) for _ in range(times)]

    def _attachment(self, cell: Cell, load: str = "") -> tuple[Need, Attachment]:
        """Only depth and multisampled images lose their contents, since nothing but a pass uses those."""
        image: Any = cell.part
        load = load or self._choices.pick(
            ("CLEAR", "DONT_CARE") if cell.lost or cell.layout == "UNDEFINED" else ("CLEAR", "LOAD")
        )
        layout = "COLOR_ATTACHMENT_OPTIMAL" if image.is_colour else "DEPTH_STENCIL_ATTACHMENT_OPTIMAL"
        load = "CLEAR" if load == "DONT_CARE" and image.samples == 1 else load
        need = self._need(cell, _COLOUR if image.is_colour else _DEPTH, layout, replaces=load != "LOAD")
        store = "DONT_CARE" if (image.samples > 1 or not image.is_colour) and self._choices.chance(40) else "STORE"
        return need, Attachment(image.at(layout=need.layout), load, store)

    def _rendering(self, queue: int, target: Cell | None = None) -> None:
        choices, cell = self._choices, target or self._cell("colour")
        if not target and choices.chance(25):
            resolved, drawn = self._attachment(cell, "CLEAR"), self._attachment(self._cell("multisampled"), "CLEAR")
            pairs, others = [(drawn[0], drawn[1]._replace(resolve=resolved[1].image))], [resolved[0]]
        else:
            pairs, others = [self._attachment(cell)], []
            pairs += [self._attachment(self._cell("depth"))] if choices.chance(40) else []
        needs, draw = self._draw(len(pairs) > 1)
        self._tracker.prepare(queue, [*(need for need, _ in pairs), *others, *needs])
        commands, secondaries = self._tracker.commands(queue), choices.chance(20)
        for flags in (SUSPENDING, RESUMING) if not secondaries and choices.chance(25) else (0,):
            with commands.rendering(*(attachment for _, attachment in pairs), flags=flags, secondaries=secondaries):
                self._inline_or_not(commands, secondaries, draw)
        for need, attachment in pairs:
            need.cell.lost = attachment.store != "STORE"

    def _render_pass(self, queue: int, target: Cell | None = None) -> None:
        """A second subpass reads the first one's colour. Transitions are automatic, and ordered by dependencies."""
        choices, tracker = self._choices, self._tracker
        pairs = [self._attachment(target or self._cell("colour"))]
        has_depth, has_second = choices.chance(40), not target and choices.chance(50)
        pairs += [self._attachment(self._cell("depth"))] if has_depth else []
        subpasses = [Subpass([(0, pairs[0][0].layout)], (1, pairs[1][0].layout) if has_depth else None)]
        needs, draw = self._draw(has_depth)
        wanted, draws, dependencies = [[need for need, _ in pairs] + needs], [draw], []
        last_layouts = [need.layout for need, _ in pairs]
        if has_second:
            read_as = last_layouts[0] = choices.pick(("SHADER_READ_ONLY_OPTIMAL", "GENERAL"))
            pairs.append(self._attachment(self._cell("colour")))
            last_layouts.append(pairs[-1][0].layout)
            subpasses.append(Subpass([(len(pairs) - 1, last_layouts[-1])], inputs=[(0, read_as)]))
            needs, draw = self._draw(False, Use("INPUT_ATTACHMENT", "read", pairs[0][1].image.at(layout=read_as)))
            wanted, draws = [*wanted, [pairs[-1][0], *needs]], [*draws, draw]
            dependencies.append(SubpassDependency(0, 1, scope(_COLOUR), scope(_INPUT | _COLOUR), choices.below(2)))

        attachments, inside = [attachment for _, attachment in pairs], []
        for number, entries in enumerate([tracker.dependencies(queue, needs) for needs in wanted]):
            for entry in entries:
                position = next((n for n, (need, _) in enumerate(pairs) if need.cell.part is entry.on), None)
                if (entry.layouts and position is None) or choices.chance(30):
                    tracker.place(queue, [entry])
                    continue
                dependencies.append(SubpassDependency(None, number, entry.source, entry.destination))
                inside += [need for need in wanted[number] if not need.writes and need.part == entry.on]
                if entry.layouts and position is not None:
                    image = attachments[position].image.at(layout=entry.layouts[0])
                    attachments[position] = attachments[position]._replace(image=image)
        tracker.done(need for needs in wanted for need in needs)
        for need in inside:  # a dependency into a subpass shows nothing to what comes after the pass
            need.cell.shown -= need.kinds
        if has_second:
            pairs[0][0].cell.read |= {"FRAGMENT_SHADER"}
        for position, (need, attachment) in enumerate(pairs):
            cell, last = need.cell, int(has_second and position in (0, len(pairs) - 1))
            cell.layout, cell.lost = last_layouts[position], attachment.store != "STORE"
            if cell.layout != "GENERAL" and choices.chance(40):
                after = choices.pick(
                    (_kinds("ALL_TRANSFER", "TRANSFER_READ"), _kinds("FRAGMENT_SHADER", "SHADER_SAMPLED_READ"))
                )
                dependencies.append(SubpassDependency(last, None, scope(cell.pending), scope(after)))
                cell.layout = "GENERAL"
                cell.follow(after)
            attachments[position] = attachments[position]._replace(final=cell.layout)

        commands, secondaries = tracker.commands(queue), choices.chance(20)
        with commands.render_pass(
            attachments, subpasses, dependencies, old=choices.chance(60), secondaries=secondaries
        ):
            for number, draw in enumerate(draws):
                if number:
                    commands.next_subpass()
                self._inline_or_not(commands, secondaries, draw)

    def _frame(self, queue: int) -> None:
        stream, tracker = self._stream, self._tracker
        swapchain, images = self._swapchain = self._swapchain or stream.swapchain()
        index, self._frames = self._frames % len(images), self._frames + 1
        cell, step = (
            Cell(images[index], False, queue),
            self._choices.pick((self._clear, self._rendering, self._render_pass)),
        )
        if self._choices.chance(25):
            fence = stream.fence()
            stream.acquire(swapchain, index, fence=fence)
            stream.wait_for_fences(fence)
        else:
            stage = "CLEAR" if step == self._clear else _OUTPUT
            acquired = Sync(stream.semaphore(), 0, stage)
            stream.acquire(swapchain, index, acquired.semaphore)
            tracker.wait(queue, acquired)
            cell.written = frozenset({(stage, "")})
        step(queue, cell)
        last = Dependency(
            scope(cell.pending), self._choices.pick(("", "ALL_COMMANDS")), cell.part, (cell.layout, "PRESENT_SRC")
        )
        tracker.commands(queue).barriers([last], old=self._choices.chance(50))
        rendered = stream.semaphore()
        tracker.flush(queue, [Sync(rendered)])
        stream.present(swapchain, index, rendered, queue=queue)

    def _resubmit(self, queue: int) -> None:
        """One command buffer, which ends with the barrier that its own next run needs."""
        needs = self._transfer_needs("COPY", self._cell("buffer"), self._cell("buffer"))
        self._tracker.prepare(queue, needs)
        self._tracker.flush(queue)
        commands = Commands(self._stream, queue)
        commands.copy(needs[0].part, needs[1].part)
        commands.barrier(scope(needs[1].kinds), scope(needs[1].kinds), needs[1].part)
        for _ in range(self._choices.between(2, 3)):
            commands.submit()

    def _alias(self, queue: int) -> None:
        """A new resource takes over the memory of the last such, is written whole, and is read."""
        stream, tracker, previous = self._stream, self._tracker, self._tenant
        self._heap = self._heap or stream.memory(IMAGE_BYTES)
        written = frozenset[Kind]()
        if previous and previous.queue is not None and self._choices.chance(30):
            tracker.finish(previous.queue)
            tracker.flush(queue)
            stream.destroy(previous.part)
        elif previous:
            tracker.bring(queue, Need(previous, EVERYTHING))
            tracker.commands(queue).barrier(
                scope(previous.pending), "CLEAR:TRANSFER_WRITE", old=self._choices.chance(40)
            )
            written = frozenset({("CLEAR", "")})
        is_image = self._choices.chance(50)
        part = stream.image(memory=self._heap) if is_image else stream.buffer(_CELL_BYTES, memory=self._heap)
        self._tenant = Cell(part, True, queue, written=written if is_image else frozenset())
        (self._clear if is_image else self._fill)(queue, self._tenant)
        if self._choices.chance(60):
            self._copy(queue, self._tenant)
