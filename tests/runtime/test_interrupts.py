"""Ctrl-C is held back until the outermost `with` ends."""

import signal

import pytest

from syncproof.runtime.interrupts import Interrupts


def test_an_inner_stretch_does_not_let_it_through():
    interrupts, reached = Interrupts(), []

    def nested():
        with interrupts:
            with interrupts:
                signal.raise_signal(signal.SIGINT)
            reached.append("after the inner one")

    with pytest.raises(KeyboardInterrupt):
        nested()
    assert reached == ["after the inner one"]


def test_a_second_one_is_not_held_back():
    reached = []

    def twice():
        with Interrupts():
            for number in range(2):
                signal.raise_signal(signal.SIGINT)
                reached.append(number)

    with pytest.raises(KeyboardInterrupt):
        twice()
    assert reached == [0]
