"""A table of thousands of reads costs about as much as one.

Its members are checked once, and after that only when they have changed. A read of the table is noted here, and a
member is told of it just before it changes.
"""

from collections.abc import Callable

from ..documents.ranges import Spans
from .cells import Tracked
from .events import Access, Role

Remember = Callable[[Tracked, Spans, Access], None]


class Watch:
    """One table, as read on one queue."""

    def __init__(self, members: dict[Tracked, list[Spans]], remember: Remember) -> None:
        self.members, self._remember = members, remember
        self.unchecked = dict.fromkeys(members)
        """Members that are read one by one, since they have changed or are at fault."""
        self.reads: dict[Role, Access] = {}
        """The latest of each role."""
        self.highest: Access | None = None
        """The one that stands latest in list order."""
        self.write_rank = -1
        """The highest of any task that has written a member."""
        self._since: dict[Tracked, int] = {}
        for tracked in members:
            tracked.watches.append(self)

    def settle(self, tracked: Tracked, time: int) -> None:
        """`tracked` needs no more checking after `time`."""
        del self.unchecked[tracked]
        self._since[tracked] = time
        self.write_rank = max(self.write_rank, tracked.write_rank)

    def note_change(self, tracked: Tracked) -> None:
        if tracked not in self.unchecked:
            self.unchecked[tracked] = None
            for read in dict.fromkeys((self.highest, *self.reads.values())):
                if read and read.time > self._since[tracked]:
                    for spans in self.members[tracked]:
                        self._remember(tracked, spans, read)

    def drop(self, tracked: Tracked) -> None:
        del self.members[tracked], self.unchecked[tracked]

    def forget(self, is_over: Callable[[Access], bool]) -> bool:
        """Returns whether nothing is left, and then ends."""
        self.reads = {role: read for role, read in self.reads.items() if not is_over(read)}
        if self.reads:
            return False
        for tracked in self.members:
            tracked.watches.remove(self)
        return True
