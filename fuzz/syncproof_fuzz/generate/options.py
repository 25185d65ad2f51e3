"""Options of the compiler."""

from typing import Any

from syncproof_model.documents import Topology

from ..choices import Choices
from ..features import Features


def options(choices: Choices, features: Features, topology: Topology) -> dict[str, Any]:
    return {"alias": True} if features.aliasing and choices.chance(25) else {}
