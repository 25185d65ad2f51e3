"""Realistic faults for the reference compiler and runtime, by which the fuzzer's power is measured."""

from .compiler import CONTRACT_FAULTS, EXTENSION_FAULTS
from .plant import Fault, StaleFault, planted
from .runtime import RUNTIME_FAULTS

FAULTS = {fault.name: fault for fault in (*CONTRACT_FAULTS, *EXTENSION_FAULTS, *RUNTIME_FAULTS)}
__all__ = ["CONTRACT_FAULTS", "FAULTS", "Fault", "StaleFault", "planted"]
