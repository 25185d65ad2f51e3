from tests.conform.conftest import syncproof

__all__ = ["syncproof"]
