"""Bounds the bytes and texels that one draw or dispatch can touch, by running its shader on sets of numbers.

`forms` has sums of unknown integers and what is known of them, and `numbers` the shader's arithmetic on those, with its
wrap-around. `machine` runs the blocks that `graphs` has ordered, once for all invocations, and `loops` finds what holds
in every round of a loop. `launch` is what the command says, and `footprints` turns indices into bytes. `slots`
finds the indices that an atomic counter hands out.

Whatever is not understood is any number, or any byte.
"""

from .footprints import Box, Footprints, Key
from .launch import Answer, Question
from .program import Program
from .reach import Reach

__all__ = ["Answer", "Box", "Footprints", "Key", "Program", "Question", "Reach"]
