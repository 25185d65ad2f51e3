"""All that the driver, the callbacks and the caller see when a scheduler is used at random, with faults."""

from functools import partial

import msgspec
from msgspec.structs import replace

from syncproof.compiler import Options
from syncproof.runtime import Callbacks, Declaration, DeviceLost, Rejected, Scheduler
from syncproof.runtime.backend import Semaphore
from syncproof.runtime.backend.bindings import SwapchainImage
from syncproof.runtime.backend.simulated import SimulatedBackend, SimulatedSemaphore, failing
from syncproof.runtime.errors import SchedulerError
from syncproof_fuzz import foreign
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.features import EVERYTHING
from syncproof_fuzz.generate import seeded_problem
from syncproof_model.documents import InvalidInput, Task, Use
from syncproof_model.fast import check


class Scripted(Exception):
    pass


class Watched(SimulatedBackend):
    def __init__(self, topology, log):
        super().__init__(topology)
        self.log = log
        self.names = {pair.done: queue for queue, pair in self.timelines.items()}
        self.names |= {pair.early: f"{queue} early" for queue, pair in self.timelines.items()}

    def semaphore(self, name):
        self.names[made := SimulatedSemaphore()] = name
        return made

    def begin(self, queue, timestamps):
        self.log("begin", queue, timestamps, len(self.lists))
        return super().begin(queue, timestamps)

    def submit(self, batch, commands, values):
        super().submit(batch, commands, values)
        last = self.pending[commands.queue][-1]
        semaphores = [[(self.names[s.handle], s.value, s.stages) for s in side] for side in (last.waits, last.signals)]
        self.log("submit", commands.queue, semaphores, [each for each in commands.handle if not callable(each)])

    def wait(self, values, seconds):
        self.log("wait", dict(values), seconds)
        return super().wait(values, seconds)


class Session:
    def __init__(self, seed, *, is_foreign):
        problem = seeded_problem(seed, foreign.FEATURES if is_foreign else EVERYTHING, 8)
        self.choices = choices = Seeded(seed)
        self.lines, self.graph, self.topology = [], problem.graph, problem.topology
        self.plan = foreign.foreign_plan(choices, self.graph, self.topology) if is_foreign else None
        self.options = msgspec.convert({"in_flight": choices.pick((None, 1, 2, 3))} | problem.options, Options)
        self.backend = Watched(self.topology, self.log)
        self.scheduler = Scheduler(self.backend)
        self.declaration = Declaration(self.graph, {task.id: self.callbacks(task) for task in self.graph.tasks})
        self.resources = {r.id: self.native(r) for r in self.graph.resources if r.kind != "domain"}
        self.program, self.tokens, self.failing_callback = None, [], None
        self.programs = []
        """All of them, so that it does not matter when Python collects garbage."""

    def log(self, *line):
        self.lines.append(line)

    def native(self, resource):
        name = f"{resource.id} {self.choices.below(1000)}"
        if resource.lifetime == "swapchain":
            return SwapchainImage(name, self.backend.semaphore("acquired"), self.backend.semaphore("rendered"))
        return (f"{name} even", f"{name} odd") if resource.lifetime == "double_buffered" else name

    def callbacks(self, task):
        def called(role, *more):
            self.log(role, task.id, *more)
            if self.failing_callback == (role, task.id):
                self.failing_callback = None
                raise Scripted(role)

        def record(recorder):
            used = [
                recorder.resource(use.resource, use.previous) for use in task.uses if use.resource in self.resources
            ]
            called("record", recorder.task, recorder.queue, recorder.frame, recorder.context, used)
            self.log(list(recorder.shared), list(recorder.state))
            recorder.shared[task.id] = recorder.state[task.id] = True
            recorder.on_complete(partial(self.log, "complete", task.id))
            if recorder.queue != "host":
                recorder.command_buffer.append(task.id)

        def before_submit(extras):
            called("before_submit")
            extras.signals.append(Semaphore(self.backend.semaphore("extra"), 1))

        return Callbacks(
            record if self.choices.chance(90) else None,
            lambda token: called("accepted", token.queue, token.value),
            partial(called, "discarded"),
            before_submit if self.choices.chance(10) else None,
            reusable=self.choices.chance(25),
        )

    def run(self):
        rare = [self.by_hand, self.outside, self.look, self.rebind, self.fault, self.hand_over, self.wait, self.defer]
        steps = [self.frame] * self.choices.pick((4, 12, 40)) + self.choices.some(rare, 60)
        for _ in range(self.choices.pick((4, 10, 20, 40))):
            lost = self.scheduler.suspended and self.choices.chance(50)
            is_over = not self.program or (self.program.spent and self.choices.chance(60))
            self.attempt(self.recreate if lost else self.admit if is_over else self.choices.pick(steps))
        self.backend.fault, self.failing_callback = failing({}), None
        for step in (self.look, self.scheduler.close, self.defer, self.wait):
            self.attempt(step)
        return [*self.lines, len(self.backend.lists), self.backend.closed]

    def attempt(self, step, *arguments):
        try:
            return step(*arguments)
        except (SchedulerError, InvalidInput, Scripted) as error:
            self.log(type(error).__name__, str(error).rpartition("generation=")[2].lstrip("0123456789"))

    def admit(self):
        if self.program:
            self.look()
        else:
            for queue, value in sorted({(each.queue, each.value) for each in self.graph.completions}):
                self.scheduler.submit_outside(queue, value=value)
        more = {"timestamps": self.choices.chance(40), "checker": check if self.choices.chance(30) else None}
        self.program = self.scheduler.admit(self.declaration, self.plan, self.options, receipt=True, **more)
        self.programs.append(self.program)
        self.log(self.program.plan)

    def recreate(self):
        self.backend, self.program = Watched(self.topology, self.log), None
        self.scheduler.recreate(self.backend)
        self.resources = {r.id: self.native(r) for r in self.graph.resources if r.kind != "domain"}

    def frame(self):
        after, retries, reuse = self.choices.some(self.tokens[-3:], 15), self.choices.below(2), self.choices.chance(15)
        frame = self.scheduler.execute(
            self.program, self.resources, after=after, context="context", retries=retries, reuse=reuse
        )
        self.tokens += frame.tokens
        self.log(frame.number, [(token.queue, token.value) for token in frame.tokens])
        if options := self.scheduler.review(self.program):
            self.log(options)
            self.options = replace(options, queue_loads={}, routes={})

    def by_hand(self):
        packets = range(len(self.program.plan.frame(self.program.frames)))
        with self.scheduler.begin(self.program, self.resources, after=self.tokens[-1:], context="by hand") as attempt:
            for packet in packets:
                if self.choices.chance(85):
                    self.attempt(attempt.record, packet)
                if self.choices.chance(70):
                    token = self.attempt(attempt.submit, self.choices.pick([packet, packet, packet, packet + 1]))
                    self.log(token and (token.queue, token.value))
            for step in self.choices.pick([[attempt.discard], [], *[[attempt.record, attempt.submit_all]] * 4]):
                self.attempt(step)
            for task in self.graph.tasks[:2]:
                self.attempt(lambda name: self.log(attempt.frame.token_of(name).value), task.id)

    def outside(self):
        queue, after = self.choices.pick(self.topology.queues).id, self.choices.some(self.tokens[-3:], 50)
        for _ in range(self.choices.between(1, 3)):
            self.tokens.append(self.scheduler.submit_outside(queue, lambda c: c.append("outside"), after=after))

    def look(self):
        if not (program := self.program):
            return
        self.log(program.frames, program.counts, self.choices.pick([program.receipt, program.take_receipt])())
        self.log([(token.queue, token.value) for token in self.scheduler.frontier()])
        self.log(self.attempt(program.remainder))
        timings = self.attempt(program.timings)
        for timing in timings.frames if timings else ():
            packets = [replace(packet, recording=None) for packet in timing.packets]
            self.log(timing.frame, timing.gpu_overlap, timing.counts, packets)

    def rebind(self):
        for resource in self.choices.some(self.graph.resources, 30):
            self.resources = self.resources | (
                {resource.id: self.native(resource)} if resource.kind != "domain" else {}
            )

    def fault(self):
        script = [("submit", Rejected())] * 5 + [(each, DeviceLost()) for each in ("submit", "wait", "begin", "end")]
        operation, error = self.choices.pick([*script, ("submit", Scripted()), ("begin", Scripted()), (None, None)])
        self.backend.fault = failing({(operation, n): error for n in self.choices.some(range(6), 35)})
        if not operation and self.graph.tasks:
            role = self.choices.pick(("record", "accepted", "discarded", "before_submit"))
            self.failing_callback = role, self.choices.pick(self.graph.tasks).id

    def hand_over(self):
        following = Declaration()
        for resource in self.graph.resources:
            how = {"copy": self.choices.below(2), "salvage": self.choices.chance(50)}
            if handoff := self.attempt(partial(self.scheduler.handoff, self.program, resource.id, **how)):
                self.log(handoff.resource, handoff.completions, handoff.native)
                following.add_import(handoff)
                following.add_task(Task(resource.id, (Use(resource.id, "COPY", ("TRANSFER_READ",)),)))
        program = self.scheduler.admit(following, receipt=True)
        if self.choices.chance(20):
            self.attempt(self.frame)
        self.scheduler.execute(program, {name: each.native or name for name, each in following.handoffs.items()})
        self.log(program.receipt())

    def wait(self):
        tokens = self.choices.some(self.tokens[-4:], 50)
        self.log(self.scheduler.is_complete(*tokens))
        self.choices.pick([partial(self.scheduler.wait, *tokens), self.scheduler.wait_idle, self.scheduler.collect])()

    def defer(self):
        self.scheduler.defer(partial(self.log, "deferred"))


KINDS = {
    "compiled": lambda seed: Session(seed, is_foreign=False).run(),
    "foreign": lambda seed: Session(seed, is_foreign=True).run(),
}
