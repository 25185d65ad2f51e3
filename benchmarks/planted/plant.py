"""Loads a second copy of the reference with one fault in its source. The reference itself knows nothing of this."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.resources import files
from types import CodeType, ModuleType
from typing import Any, NamedTuple

_RELOADED = ("syncproof.compiler", "syncproof.runtime")


class StaleFault(Exception):
    """The code that a fault patches has changed, so the fault must be written again."""


class Fault(NamedTuple):
    name: str
    module: str
    """Within the package `syncproof`."""
    right: str
    """Text that occurs exactly once in the module."""
    wrong: str

    def source(self) -> str:
        """The module with this fault in it."""
        file = files("syncproof") / f"{self.module.replace('.', '/')}.py"
        text = file.read_text(encoding="utf-8") if file.is_file() else ""
        if (count := text.count(self.right)) != 1:
            raise StaleFault(f"{self.name}: {self.right!r} occurs {count} times in syncproof.{self.module}")
        return text.replace(self.right, self.wrong)


@contextmanager
def planted(fault: Fault) -> Iterator[None]:
    """Within the block, importing the compiler or the runtime, as `Reference` does for each request, gives `fault`."""
    finder, originals = _Patcher(f"syncproof.{fault.module}", fault.source()), _unload()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        _unload()
        sys.modules.update(originals)
        for name in set(_RELOADED).intersection(originals):
            package, _, child = name.rpartition(".")
            setattr(sys.modules[package], child, originals[name])


def _unload() -> dict[str, ModuleType]:
    unloaded = {name: sys.modules.pop(name) for name in list(sys.modules) if name.startswith(_RELOADED)}
    for name in set(_RELOADED).intersection(unloaded):
        package, _, child = name.rpartition(".")
        delattr(sys.modules[package], child)
    return unloaded


class _Patcher(SourceFileLoader):
    """Finds and loads one module, from the given source and never from or to cached byte code."""

    def __init__(self, module: str, source: str) -> None:
        super().__init__(module, "")
        self._source = source

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self.name or not (spec := PathFinder.find_spec(name, path)):
            return None
        spec.loader = self
        return spec

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._source, f"<{fullname}, with a planted fault>", "exec")
