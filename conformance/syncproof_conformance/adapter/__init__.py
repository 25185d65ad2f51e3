"""Other implementations are processes that speak JSON Lines (docs/protocol.md)."""

from .client import DEFAULT_TIMEOUT, Adapter

__all__ = ["DEFAULT_TIMEOUT", "Adapter"]
