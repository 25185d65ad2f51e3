"""Step 1: what must precede what. It knows nothing of queues. Read `segments`, `uses`, then `hazards`."""

from .hazards import Dependencies, find_dependencies
from .segments import Resources, TrackedResource
from .uses import RangeUse, Uses, find_uses

__all__ = ["Dependencies", "RangeUse", "Resources", "TrackedResource", "Uses", "find_dependencies", "find_uses"]
