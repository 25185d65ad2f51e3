"""One resource of each sort, and the uses that can be made of it."""

from typing import Literal

from msgspec.structs import replace

from syncproof_fuzz.census import use_name
from syncproof_fuzz.features import Features
from syncproof_fuzz.generate.roles import Role, roles_for
from syncproof_model.documents import Resource
from syncproof_model.documents.ranges import aspects_of

Sharing = Literal["exclusive", "concurrent"]

SUBJECTS = {
    "buffer": Resource("", "buffer", size=1024),
    "color": Resource("", "image", format="R8G8B8A8_UNORM", extent=(16, 16, 1), mips=3, layers=3),
    "depth": Resource("", "image", format="D32_SFLOAT_S8_UINT", extent=(16, 16, 1), mips=3, layers=3),
    "structure": Resource("", "acceleration_structure", size=1024),
    "domain": Resource("", "domain"),
}
FEATURE_OF = {"color": "images", "depth": "depth_stencil", "structure": "acceleration_structures", "domain": "domains"}
"""The feature that brings each subject. There are always buffers."""


def uses_of(subject: str, features: Features) -> dict[str, Role]:
    """By their names, the writes first."""
    kind, aspects = SUBJECTS[subject].kind, aspects_of(SUBJECTS[subject])
    roles = (role for writes in (True, False) for role in roles_for(kind, aspects, writes, features))
    return {use_name(subject, role.stage, role.access): role for role in roles}


def without_unusable_subjects(features: Features) -> Features:
    return replace(features, **{name: False for subject, name in FEATURE_OF.items() if not uses_of(subject, features)})
