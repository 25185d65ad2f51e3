"""Task graphs for Vulkan: the library, with the reference compiler and runtime below it.

The library's names load on first use, so that importing the compiler costs neither NumPy nor Vulkan.
"""

import importlib
import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from syncproof.authoring.public import *  # noqa: F403
else:

    def __getattr__(name):
        # `from syncproof import compiler` asks here first, and so do tools that look for special names.
        if name == "__all__" or not (name.startswith("_") or importlib.util.find_spec(f"{__name__}.{name}")):
            public = importlib.import_module("syncproof.authoring.public")
            if name in ("__all__", *public.__all__):
                globals()[name] = getattr(public, name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__getattr__("__all__")})
