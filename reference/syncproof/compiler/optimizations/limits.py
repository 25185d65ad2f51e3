"""The bounds that keep compile time near linear. None is finely tuned, and a test lowers them all to 1 or 2."""

LARGEST_ACCESS_GROUP = 16
"""A group is copied whenever it gains a member, so one of this size is replaced by one empty node. Real frames seldom
have more readers in a row, and so get no empty nodes."""

WIDEST_PLAIN_USE = 32
"""A read of more segments than this does not visit each. Below it, visiting them costs less than the empty nodes."""

PARTS_OF_A_WIDE_USE = 8
"""A wider read is cut into about this many parts, and so on down. A small write then disturbs one part on each level:
more parts would mean fewer levels, but more edges on each."""

SMALLEST_POOL = 16
"""Fewer resources that are alike cost little to plan one by one, and then keep their entries in the graph's order."""

MOST_ACCESSES = 12
"""A longer list of accesses is searched for those that later ones stand for. That leaves one for each queue and usage,
which is usually far fewer than this, so the search is seldom repeated at once."""

MOST_PIECES = 64
"""A read over more pieces than this merges their histories, so that the next such read is cheap. Later barriers may
then follow more than they must, so the limit is above the mips and slices of ordinary resources."""

LONGEST_CHAIN = 64
"""The barrier calls that are searched for a dependency chain. Without a bound, a queue with n calls costs n squared.
A longer chain is not found, and its dependency is stated again."""
