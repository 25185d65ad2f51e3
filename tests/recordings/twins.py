"""A scene builds a right stream, and with `wrong` a near twin. The labels are model-labelled from the specification."""

import pytest

from syncproof_fuzz.streams import Commands, Stream
from syncproof_model.recordings import check_calls

ENGINES = ("fast", "z3")
RAW, WAR, WAW = "hazard.read-after-write", "hazard.write-after-read", "hazard.write-after-write"

FILLED, COPIED, COPY_READ = "CLEAR:TRANSFER_WRITE", "COPY:TRANSFER_WRITE", "COPY:TRANSFER_READ"
STORED, LOADED = "COMPUTE_SHADER:SHADER_STORAGE_WRITE", "COMPUTE_SHADER:SHADER_STORAGE_READ"
OUTPUT = "COLOR_ATTACHMENT_OUTPUT"
DRAWN, BLENDED = f"{OUTPUT}:COLOR_ATTACHMENT_WRITE", f"{OUTPUT}:COLOR_ATTACHMENT_READ|COLOR_ATTACHMENT_WRITE"
EARLY, LATE = (f"{when}_FRAGMENT_TESTS:DEPTH_STENCIL_ATTACHMENT_WRITE" for when in ("EARLY", "LATE"))
TESTED = "EARLY_FRAGMENT_TESTS|LATE_FRAGMENT_TESTS:DEPTH_STENCIL_ATTACHMENT_READ|DEPTH_STENCIL_ATTACHMENT_WRITE"
INPUT, SAMPLED = "FRAGMENT_SHADER:INPUT_ATTACHMENT_READ", "FRAGMENT_SHADER:SHADER_SAMPLED_READ"
EVERYTHING = "ALL_COMMANDS:MEMORY_READ|MEMORY_WRITE"
DEPTH, DEPTH_STENCIL = "D32_SFLOAT", "D32_SFLOAT_S8_UINT"
BY_REGION = 1

SCENES = []
"""Every scene so far, with its rule and anchor."""


def built(scene, wrong, *more, features=()):
    """A scene gets a stream and a command buffer, which is submitted afterwards unless the scene has ended it."""
    stream = Stream(*(features(wrong) if callable(features) else features))
    commands = Commands(stream)
    scene(stream, commands, wrong, *more)
    if commands.is_open:
        commands.submit()
    return stream.lines


def twin(rule, anchor, *, also=(), each=None, features=()):
    """Makes a test of a scene. Its twin must break `rule`, and nothing else but what `also` lists.

    With `each`, a dict, the scene runs once for each value, which it gets as a further argument.
    """

    def test_of(scene):
        variants = {"": ()} if each is None else {name: (value,) for name, value in each.items()}
        SCENES.extend((scene, name, more, features, rule, anchor) for name, more in variants.items())

        @pytest.mark.parametrize("engine", ENGINES)
        @pytest.mark.parametrize("wrong", [False, True], ids=["right", "wrong"])
        @pytest.mark.parametrize("more", variants.values(), ids=variants)
        def test(more, wrong, engine):
            verdict = check_calls(built(scene, wrong, *more, features=features), engine=engine)
            said = "\n".join(f"{found.rule}: {found.message}" for found in verdict.violations)
            broken = {found.rule for found in verdict.violations}
            assert (broken - set(also) if wrong else broken) == ({rule} if wrong else set()), f"#{anchor}\n{said}"
            assert verdict.ok != wrong

        return test

    return test_of


def image(stream, *arguments, layout="GENERAL", **more):
    """One that is idle, in `layout`."""
    made, commands = stream.image(*arguments, **more).at(layout=layout), Commands(stream)
    commands.barrier("", EVERYTHING, made.at(layers=2**32 - 1), ("UNDEFINED", layout))
    commands.submit()
    stream.wait_idle()
    return made


def read(commands, resource):
    """Copies it to where nothing else goes."""
    return commands.copy(resource, commands.stream.buffer(4096))


def write(commands, resource):
    return commands.copy(commands.stream.buffer(4096), resource)


def on_queue(stream, queue, action, *arguments):
    """A command buffer in which `action` is done."""
    commands = Commands(stream, queue)
    action(commands, *arguments)
    return commands
