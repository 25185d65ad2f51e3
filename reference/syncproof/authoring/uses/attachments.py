"""A task's uses of views."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from syncproof.authoring.uses.access import Access
from syncproof.authoring.uses.views import View


class Attachment(NamedTuple):
    """One use of one view. A null attachment has no view. `name` is that of a head's slot."""

    view: View | None
    access: Access
    name: str = ""


@dataclass(frozen=True)
class ResourceSet:
    """Attachments that several tasks share, such as all the textures of a material table."""

    name: str
    attachments: tuple[Attachment, ...]


Placed: TypeAlias = tuple[Attachment, str | None]
"""An attachment with its image's layout."""
