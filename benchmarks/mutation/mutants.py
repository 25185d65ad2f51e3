"""mutmut's changes to the functions of some files, and a seeded sample of them."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import libcst
from mutmut.mutation.file_mutation import Mutation, MutationVisitor
from mutmut.mutation.mutators import mutation_operators
from mutmut.mutation.pragma_handling import IgnoredCode


class Change(NamedTuple):
    path: str
    source: str
    """The whole file, changed."""
    line: int
    before: str
    after: str


class Mutant(NamedTuple):
    name: str
    """It stays the same until the function is edited, and so does the mutant's place in a sample."""
    path: str
    module: libcst.Module
    mutation: Mutation

    def change(self) -> Change:
        """With the first line that differs."""
        source = self.module.deep_replace(self.mutation.original_node, self.mutation.mutated_node).code
        lines = zip(self.module.code.splitlines(), [*source.splitlines(), ""], strict=False)
        differing = ((number, old.strip(), new.strip()) for number, (old, new) in enumerate(lines, 1) if old != new)
        return Change(self.path, source, *next(differing, (0, "", "")))


class _Visitor(MutationVisitor):
    def _skip_node_and_children(self, node: libcst.CSTNode) -> bool:
        """mutmut's own runner cannot change a function that has a decorator, but ours can."""
        return not isinstance(node, libcst.FunctionDef) and super()._skip_node_and_children(node)


def mutants_of(root: Path, path: str) -> Iterator[Mutant]:
    visitor = _Visitor(mutation_operators, IgnoredCode(set(), set(), set()))
    module = libcst.MetadataWrapper(libcst.parse_module((root / path).read_bytes()), unsafe_skip_copy=True).visit(
        visitor
    )
    stems: dict[libcst.CSTNode, str] = {}
    counts: Counter[str] = Counter()
    for mutation in visitor.mutations:
        if isinstance(function := mutation.contained_by_top_level_function, libcst.FunctionDef):
            if function not in stems:
                stems[function] = f"{path}:{function.name.value}:{_digest(module.code_for_node(function).strip())[:6]}"
            counts[stem := stems[function]] += 1
            yield Mutant(f"{stem}:{counts[stem]}", path, module, mutation)


def sample(mutants: Iterable[Mutant], count: int | None, seed: int) -> list[Mutant]:
    """In a random order, so a run that is cut short is a fair sample too."""
    return sorted(mutants, key=lambda mutant: _digest(f"{seed} {mutant.name}"))[:count]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
