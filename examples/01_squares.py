"""The smallest useful graph: upload an array, square it on the GPU, and read it back."""

import numpy as np

import syncproof as sp
from syncproof_model.fast import check


class Square(sp.Head):
    numbers = sp.Pointer(sp.READ_WRITE, "float")


SHADER = """layout(local_size_x = 64) in;
void main() { uint i = gl_GlobalInvocationID.x; push.numbers.at[i] *= push.numbers.at[i]; }"""

with sp.Gpu(checker=check, validate=True) as gpu:  # the checker proves the plan right before it runs
    pipeline = gpu.compute_pipeline(SHADER, Square)
    graph = gpu.graph("squares")
    numbers = graph.buffer("numbers", 1024, "float")
    graph.upload(numbers, np.arange(1024))
    graph.compute("square", Square(numbers=numbers)).executes(lambda task: task.recorder.bind(pipeline).dispatch(16))
    result = graph.read_back(numbers)
    graph.execute()
    assert (result.get() == np.arange(1024) ** 2).all()
    print(result.get()[:6], "on", gpu.device.adapter.name)
