"""What a task tells a compiler about placement and packets. No hint changes which plans are right."""

from .base import Document


class Hints(Document, frozen=True):
    pass
