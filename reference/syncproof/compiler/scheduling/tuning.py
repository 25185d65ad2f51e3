"""The scheduler's constants. Any positive values give right plans.

They were tuned on the workloads of `python -m benchmarks.plans`, where each trades the length of a frame against the
number of waits. Times are in units of the mean cost of a task, so that the unit of `cost` does not matter.
"""

WINDOW = 320
"""How far down the ranking a queue may look for work. It must reach the next independent part of a frame, such as
another view; much further, and the queues start many parts at once and keep more memory alive."""

WINDOW_FOR_MEMORY = 16
"""The same, when the ranking keeps lifetimes short. Straying further from that ranking would undo it."""

CRITICAL_PATH_WEIGHT = 16
"""The places in the ranking that a task gains for each unit of work on the longest path after it. Without this, a long
chain starts late, and the frame ends with one queue at work."""

WAIT_INTERVAL = 0.7
"""The least time between two waits of a queue that can run every task. Waiting less often lets more work finish in
between, so that one wait serves several tasks, at the price of some idle time."""

WAIT_INTERVAL_PER_READY_TASK = 0.15
"""The same, for each task that is ready. While there is much to do, an idle queue does not hold the frame up, so it can
let its share pile up."""

NEARLY_FINISHED = 0.5
"""A wait also covers a task that is this close to its end. Idling for that long is cheaper than a second wait."""

WORTH_AN_EARLY_WAIT = 16
"""So many tasks behind a wait, and so long since the last one, justify waiting before the queue runs out of work.
Otherwise a graphics queue could keep busy with copies while draws, which only it can run, lie ready."""

MOST_CANDIDATE_QUEUES = 4
"""A task is a candidate on the queue of its latest input and on this many others, in rotation. That is more than the
usual three, and keeps the time per task from growing with the number of queues."""

HIGHEST_COST = 1e100
"""Higher costs count as this, which keeps every sum of costs finite."""

MOST_GAPS = 32
"""The gaps that a heap remembers for one stretch of time. It gives up the lowest beyond that, which can cost a little
memory, and keeps the time to place a resource from growing with the number of resources."""

CHEAP_TASK = 2
"""The highest `cost` that the packet policy `frontier-scored` merges unasked. It is NWB's class Small."""
