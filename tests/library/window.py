"""Presents to an X11 window and looks at the server's screen. It has a process of its own, as Xlib wants."""

import os
import time

import glfw
import numpy as np
from PIL import ImageGrab

import syncproof as sp
from syncproof_model.fast import check

glfw.init_hint(glfw.PLATFORM, glfw.PLATFORM_X11)
assert glfw.init()
glfw.window_hint(glfw.CLIENT_API, glfw.NO_API)
window = glfw.create_window(64, 48, "test", None, None)

with sp.Gpu("lavapipe", checker=check, validate=True) as gpu:
    swapchain = gpu.swapchain((1, 1), sp.xlib(glfw.get_x11_display(), glfw.get_x11_window(window)))
    graph = gpu.graph()
    screen = graph.presents(swapchain)
    graph.transfer("paint").writes(screen).executes(lambda task: task.recorder.clear(screen, task.arguments["color"]))

    for size, color in [((64, 48), (1, 0, 0, 1)), ((200, 100), (0, 1, 1, 1)), ((20, 30), (0, 0, 1, 1))]:
        glfw.set_window_size(window, *size)
        deadline, shown = time.monotonic() + 30, 0
        while shown != size[0] * size[1] or swapchain.extent != size:  # the server takes its time
            assert time.monotonic() < deadline, f"{shown} pixels of {color} in {swapchain.extent}, not {size}"
            glfw.poll_events()
            graph.execute(color=color).wait()
            pixels = np.asarray(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]))
            shown = (pixels == np.multiply(color[:3], 255)).all(axis=-1).sum()
glfw.terminate()
