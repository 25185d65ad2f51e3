"""How a C name becomes a short one: no prefix, no `_BIT`, no `_KHR` or `_EXT`."""

import re

_AFFIXES = re.compile(
    r"^VK_((PIPELINE_STAGE|ACCESS)(_2)?|IMAGE_LAYOUT|IMAGE_ASPECT|FORMAT)_|_BIT(?=(_[A-Z]+)?$)|_(KHR|EXT)$"
)


def shorten(name: str, *, keep_case: bool = False) -> str:
    return _AFFIXES.sub("", name if keep_case else name.upper())
