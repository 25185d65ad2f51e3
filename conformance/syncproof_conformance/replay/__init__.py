"""Runs a graph's plan on Vulkan with a real command for each use, and compares the data with running the list in order.

script        each use as steps, in the layouts that `tracking` finds in the plan
oracle        the steps on the CPU: what each read must see
probes        the steps as Vulkan commands, which report into the `bench`
surroundings  imports before the plan, and read-back after it
execution     all of that once, through the scheduler
audit         the calls that this made, against the plan, the receipt and the model
replayer      once for each hostile order
"""

from syncproof_conformance.replay.errors import NotRunnable
from syncproof_conformance.replay.outcome import Outcome, WrongData
from syncproof_conformance.replay.replayer import Replayer

__all__ = ["NotRunnable", "Outcome", "Replayer", "WrongData"]
