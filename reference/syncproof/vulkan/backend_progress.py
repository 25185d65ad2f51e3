"""How far each queue has come, as the host sees it.

The Khronos layer (1.4.341) takes every successful wait for a timeline value, and every read of a counter, to finish the
first signal that it has not yet seen finish. Told the same value twice, it forgets an unfinished submission and reports
false hazards. So the counter is never read here, and no value is waited for once it has been seen.
"""

import threading
from collections import deque
from collections.abc import Mapping

from syncproof.vulkan.api import NULL, Handle, ffi, lib
from syncproof.vulkan.backend_commands import failure
from syncproof.vulkan.device import Device


class Progress:
    def __init__(self, device: Device, semaphores: Mapping[str, Handle]) -> None:
        self._device, self._semaphores = device, semaphores
        self._wait = device.vk.unchecked("vkWaitSemaphores")
        self.pending: dict[str, deque[int]] = {queue: deque() for queue in semaphores}
        """The values that were submitted and not yet seen, in rising order."""
        self._seen = dict.fromkeys(semaphores, 0)
        self._lock = threading.Lock()

    def wait(self, values: Mapping[str, int], seconds: float) -> bool:
        unseen = {queue: value for queue, value in values.items() if value > self._seen[queue]}
        if unseen and not self._reaches(unseen, seconds):
            return False
        with self._lock:
            for queue, value in unseen.items():
                seen, pending = self._seen[queue], self.pending[queue]
                while seen < value:
                    seen = pending.popleft()
                self._seen[queue] = seen
        return True

    def completed(self, queue: str) -> int:
        while True:
            with self._lock:
                following = self.pending[queue][0] if self.pending[queue] else None
            if following is None or not self.wait({queue: following}, 0):
                return self._seen[queue]

    def _reaches(self, values: Mapping[str, int], seconds: float) -> bool:
        semaphores = ffi.new("VkSemaphore[]", [self._semaphores[queue] for queue in values])
        targets = ffi.new("uint64_t[]", list(values.values()))
        fields = lib.VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, len(values), semaphores, targets
        result = self._wait(self._device.handle, ffi.new("VkSemaphoreWaitInfo *", fields), int(seconds * 1e9))
        if result < 0:
            raise failure("vkWaitSemaphores", result)
        return bool(result == lib.VK_SUCCESS)
