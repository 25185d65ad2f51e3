"""The scheduler's constants. None of them can make a plan wrong.

Most trade the length of a frame against the number of waits. The figures are for the shapes of
`benchmarks/workloads.py`, with 1,000 tasks on the topology `discrete`. Times are in units of the mean cost of a task.
"""

WINDOW = 320
"""How far down the ranking a queue may look for work. It must reach several independent parts of a frame, such as other
views, for one wait to serve them all: at 80, `frame` takes 165 waits in place of 95. With no limit, `ranges` and `mips`
get 2% longer."""

WINDOW_FOR_MEMORY = 16
"""The same, when the ranking keeps lifetimes short. Straying further from that ranking would undo it: at 320, `mips`
needs over twice the memory."""

CRITICAL_PATH_WEIGHT = 16
"""The places in the ranking that a task gains for each unit of work on the longest path after it. Long chains then
start early and advance side by side, sharing their barrier calls: at 0, `mips` takes 240 calls in place of 174."""

WAIT_INTERVAL = 0.7
"""The least time between two waits of a queue that can run every task. Waiting less often lets one wait serve more
tasks, but leaves the queue idle: at 0, `random` takes 44% more waits, and at 2.8 it gets 15% longer."""

WAIT_INTERVAL_PER_READY_TASK = 0.15
"""The same, for each task that is ready. While there is much to do, an idle queue does not hold the frame up, so it can
let its share pile up: at 0, `readers` takes 192 waits in place of 28. At 0.6, `ranges` gets 10% longer."""

NEARLY_FINISHED = 0.5
"""A wait also covers a task that is this close to its end, as idling that long is cheaper than a second wait: at 0,
`frame` and `random` take about 10% more waits. At 2, `random` gets 5% longer."""

WORTH_AN_EARLY_WAIT = 16
"""So many tasks behind a wait, and so long since the last one, justify waiting before the queue runs out of work.
Otherwise a graphics queue keeps busy with what any queue could do while draws lie ready, and `mips` gets 4% longer.
At 4, `frame` takes 30% more waits."""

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
