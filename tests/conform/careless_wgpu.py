"""The wgpu example with one fault, which its argument names."""

import runpy
import sys
from pathlib import Path

from wgpu.backends.wgpu_native import GPUCommandEncoder, GPUDevice

create_buffer = GPUDevice.create_buffer
match sys.argv[1]:
    case "hides-its-copies":  # so wgpu places no barrier for them
        GPUCommandEncoder.copy_buffer_to_buffer = lambda *_: None
    case "names-nothing":
        GPUDevice.create_buffer = lambda device, label, **more: create_buffer(device, **more)
runpy.run_path(str(Path(__file__).parents[2] / "examples/wgpu_adapter.py"))
