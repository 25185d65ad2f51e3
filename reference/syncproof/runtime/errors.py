"""The ways in which scheduling can fail. A callback's own exception is never wrapped in one of these."""

from syncproof_model.documents import InvalidInput


class SchedulerError(RuntimeError):
    pass


class Refused(SchedulerError):
    """The call came at the wrong time, and changed nothing."""


class Stale(Refused):
    """A program, token or handoff describes a declaration, device or state that has since changed."""


class Suspended(Refused):
    """What the device is doing is no longer known, so nothing more runs until `Scheduler.recreate`."""


class Rejected(SchedulerError):
    """The driver turned a submission down, and is as it was before."""


class DeviceLost(SchedulerError):
    """The device is gone, and with it every program, token and carried state."""


class TimedOut(SchedulerError, TimeoutError):
    """A wait outlasted the scheduler's time-out."""


class Unschedulable(InvalidInput, SchedulerError):
    """The plan could never finish, or names what the device does not have."""
