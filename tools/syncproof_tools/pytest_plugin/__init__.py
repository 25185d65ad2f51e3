"""`pytest --syncproof` runs the conformance suite, so that `-k`, pytest-xdist and other plug-ins apply to it.

pytest imports this module in every project that has syncproof installed. Until asked, it only adds options.
"""

from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("syncproof", "the syncproof conformance suite; options as for `syncproof conform`").addoption
    add("--syncproof", action="store_true", help="Run the suite on the reference.")
    add("--syncproof-impl", metavar="'COMMAND'", help="Run the suite on the implementation that this starts.")
    add("--syncproof-seed", type=int, metavar="N", help="Chooses the generated graphs.")
    add("--syncproof-scale", type=int, metavar="N", help="Generate N times as many graphs.")
    add("--syncproof-device", metavar="NAME", help="Run on this GPU, not the test device.")
    add("--syncproof-no-device", action="store_true", help="Leave out the tests that run on Vulkan.")
    add("--syncproof-timeout", type=float, metavar="SECONDS", help="How long the implementation may take over a line.")
    add("--syncproof-failures", type=Path, metavar="FOLDER", help="Where to write shrunk failures.")
    add("--syncproof-waivers", type=Path, metavar="FILE", help="Known findings that do not fail the run.")
    add("--syncproof-shard", default="1/1", metavar="K/N", help="Only share K of N of the tests.")


def pytest_configure(config: pytest.Config) -> None:
    if config.option.syncproof or config.option.syncproof_impl is not None:
        from .items import Suite

        config.pluginmanager.register(Suite(config))
