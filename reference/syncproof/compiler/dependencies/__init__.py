"""Step 1: what must precede what. It knows nothing of queues. Read `resources`, `uses`, then `hazards`."""

from .hazards import Dependencies, find_dependencies
from .resources import TrackedResource
from .uses import RangeUse, Uses, find_uses

__all__ = ["Dependencies", "RangeUse", "TrackedResource", "Uses", "find_dependencies", "find_uses"]
