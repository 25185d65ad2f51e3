"""The documents as typed, immutable classes; how to read them; and what makes them valid."""

from .base import Capability, Document, Range, Region
from .case import Case
from .decoding import decode, from_builtins
from .errors import InvalidInput, Unavailable, from_source
from .files import encode, read, write_file
from .graph import Completion, Final, Graph, Initial, Part, Release, Resource, ResourceSet, Task, Use, Version
from .hints import Hints
from .plan import Barrier, Command, Packet, Placement, Plan, Repeat, Signal, SwapchainOperation, Wait
from .receipt import Counts, Coverage, Event, Receipt, Submission
from .references import resolve_plan, resolve_receipt
from .resolved import ResolvedGraph, resolve_graph
from .topology import HOST_QUEUE, TOPOLOGIES, Queue, Topology, primary_queue
from .uses import Mode, ResolvedUse
from .verdict import Edit, Fix, Place, RecordingVerdict, Unchecked, Verdict, Violation, Witness

__all__ = [
    "HOST_QUEUE",
    "TOPOLOGIES",
    "Barrier",
    "Capability",
    "Case",
    "Command",
    "Completion",
    "Counts",
    "Coverage",
    "Document",
    "Edit",
    "Event",
    "Final",
    "Fix",
    "Graph",
    "Hints",
    "Initial",
    "InvalidInput",
    "Mode",
    "Packet",
    "Part",
    "Place",
    "Placement",
    "Plan",
    "Queue",
    "Range",
    "Receipt",
    "RecordingVerdict",
    "Region",
    "Release",
    "Repeat",
    "ResolvedGraph",
    "ResolvedUse",
    "Resource",
    "ResourceSet",
    "Signal",
    "Submission",
    "SwapchainOperation",
    "Task",
    "Topology",
    "Unavailable",
    "Unchecked",
    "Use",
    "Verdict",
    "Version",
    "Violation",
    "Wait",
    "Witness",
    "decode",
    "encode",
    "from_builtins",
    "from_source",
    "primary_queue",
    "read",
    "resolve_graph",
    "resolve_plan",
    "resolve_receipt",
    "write_file",
]
