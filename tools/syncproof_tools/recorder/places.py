"""Names that the layer's build and its use agree on."""

from pathlib import Path

BUILT = Path(__file__).with_name("built")
"""Filled when the package is built: the library, or the reason why there is none."""
FAILURE = "failure.txt"
SPOOL_VARIABLE = "SYNCPROOF_SPOOL"
"""Names the folder in which each process writes its calls."""


def library_name(windows: bool) -> str:
    return "syncproof_recorder.dll" if windows else "libsyncproof_recorder.so"
