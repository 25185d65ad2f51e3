"""Runs plans. Nothing here imports Vulkan. From the bottom up:

backend/     all that is asked of a device, and a simulated one
timelines    what each queue has accepted and finished
tracking/    the order of a plan's packets, and each range's layout and owner
declaring/   a graph with its tasks' callbacks
packets/     packets made ready to run, and recorded
waits        a plan's waits as timeline values; `elision` decides which reach the driver
programs/    a declaration admitted with a plan
attempts/    one try at one frame of a program
scheduler    the way in
"""

from syncproof.runtime.attempts.attempt import Attempt
from syncproof.runtime.backend import Backend, Semaphore
from syncproof.runtime.backend.bindings import SwapchainImage
from syncproof.runtime.declaring.callbacks import Callbacks, Extras
from syncproof.runtime.declaring.contributors import Generations, Layer, declare_output
from syncproof.runtime.declaring.declaration import Declaration
from syncproof.runtime.declaring.recorder import Recorder
from syncproof.runtime.errors import (
    DeviceLost,
    Refused,
    Rejected,
    SchedulerError,
    Stale,
    Suspended,
    TimedOut,
    Unschedulable,
)
from syncproof.runtime.programs.program import Program
from syncproof.runtime.scheduler import Scheduler
from syncproof.runtime.telemetry import Timings
from syncproof.runtime.timelines import Token
from syncproof.runtime.tracking.handoffs import Handoff
from syncproof.runtime.waits import Frame

__all__ = [
    "Attempt",
    "Backend",
    "Callbacks",
    "Declaration",
    "DeviceLost",
    "Extras",
    "Frame",
    "Generations",
    "Handoff",
    "Layer",
    "Program",
    "Recorder",
    "Refused",
    "Rejected",
    "Scheduler",
    "SchedulerError",
    "Semaphore",
    "Stale",
    "Suspended",
    "SwapchainImage",
    "TimedOut",
    "Timings",
    "Token",
    "Unschedulable",
    "declare_output",
]
