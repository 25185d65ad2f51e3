"""The z3 engine: it asks the solver for an execution that Vulkan allows and that breaks a rule (docs/z3.md)."""

from .engine import DEFAULT_TIMEOUT, check, is_right, to_smtlib

__all__ = ["DEFAULT_TIMEOUT", "check", "is_right", "to_smtlib"]
