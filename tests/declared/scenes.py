"""Small graphs, and streams that run them. The expected verdicts are model-labelled."""

from syncproof_fuzz.streams import Commands, Stream, Use
from syncproof_model.declared import check_declared_calls
from syncproof_model.documents import Graph, from_builtins


def use(resource, scope, **more):
    stage, access = scope.split(":")
    return {"resource": resource, "stage": stage, "access": access.split("|"), **more}


def task(name, *uses, **more):
    return {"id": name, "uses": list(uses), **more}


def buffer(name, **more):
    return {"id": name, "kind": "buffer", "size": 256, **more}


def picture(name, **more):
    return {"id": name, "kind": "image", "format": "R8G8B8A8_UNORM", "extent": [16, 16, 1], **more}


class Scene:
    def __init__(self, resources, *tasks, name=""):
        self.document = {"format": "syncproof.graph/1", "name": name, "resources": resources, "tasks": list(tasks)}
        self.stream = Stream()
        self.commands = Commands(self.stream)

    def named(self, name, made=None):
        made = made or self.stream.buffer()
        self.stream.name(made, name)
        return made

    def run(self, label, action=lambda *_: None, *arguments, commands=None):
        """`action` may name a method of the command buffer."""
        commands = commands or self.commands
        with commands.label(label):
            return getattr(commands, action)(*arguments) if isinstance(action, str) else action(commands, *arguments)

    def submit(self, **more):
        self.commands.submit(**more)
        self.commands = Commands(self.stream)

    def verdict(self, engine="fast", **more):
        self.submit()
        return check_declared_calls(from_builtins(self.document, Graph), self.stream.lines, engine, **more)


def pointer(mode, target):
    return Use("POINTER", mode, target)


def rules(verdict):
    return {found.rule for found in verdict.violations}


def assert_twin(verdict, wrong, *broken):
    """The right one is proved, and the wrong one breaks just these rules."""
    assert rules(verdict) == (set(broken) if wrong else set()), verdict
    assert verdict.proved != wrong, verdict.unchecked


def is_unchecked(verdict, words):
    return verdict.ok and not verdict.proved and any(words in each.reason for each in verdict.unchecked)
