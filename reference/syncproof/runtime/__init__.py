"""Runs plans. A declaration is admitted as a program; each frame of it is an attempt, whose transaction submits its
packets to a back end. Nothing here imports Vulkan.
"""

from syncproof.runtime.attempt import Attempt
from syncproof.runtime.backend import Backend, Semaphore
from syncproof.runtime.bindings import SwapchainImage
from syncproof.runtime.callbacks import Callbacks, Extras
from syncproof.runtime.contributors import Generations, Layer, declare_output
from syncproof.runtime.declaration import Declaration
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
from syncproof.runtime.handoffs import Handoff
from syncproof.runtime.program import Program
from syncproof.runtime.recorder import Recorder
from syncproof.runtime.scheduler import Scheduler
from syncproof.runtime.telemetry import Timings
from syncproof.runtime.timelines import Token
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
