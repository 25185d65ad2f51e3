"""A device with any queue topology, on lavapipe, that runs submissions in hostile orders.

It is a Vulkan driver below the validation layer, so neither the layer nor the program can tell it from a GPU with those
queues. It holds submissions back until the host waits, then runs them whole, one at a time, in an order that their
semaphores allow and that `order` picks. A missing wait so becomes wrong data.
"""

from syncproof.vulkan.device import Device
from syncproof.vulkan.instance import Lavapipe
from syncproof_conformance.testdevice.driver import ManyQueueDriver
from syncproof_conformance.testdevice.orders import Order, following, shuffled, starving
from syncproof_conformance.testdevice.physical import Traits
from syncproof_model.documents import Topology

__all__ = ["Order", "TestDevice", "Traits", "following", "shuffled", "starving"]


class TestDevice(Device):
    """An ordinary `Device`, plus control over the order in which its queues run."""

    __test__ = False  # not a class of tests, whatever pytest makes of its name

    def __init__(
        self, topology: Topology, seed: int = 0, *, validate: bool = True, traits: Traits | None = None
    ) -> None:
        self._driver = ManyQueueDriver(Lavapipe(), topology, traits or Traits(), shuffled(seed))
        super().__init__(topology, self._driver, validate=validate)
        self._driver.name_queues({queue.handle: name for name, queue in self.queues.items()})

    def set_order(self, order: Order) -> None:
        """Pick the order from now on, and forget the history."""
        self._driver.queues.set_order(order)

    @property
    def history(self) -> list[str]:
        """The queue of each submission that has run since `set_order`, up to the last 100,000."""
        return list(self._driver.queues.history)
