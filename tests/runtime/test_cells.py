"""The layout tracker's pieces."""

import pytest

from syncproof.runtime.tracking.cells import Cells
from syncproof_model.documents import Barrier, Graph, Resource, resolve_graph


@pytest.mark.parametrize("layers", [2, 3])
def test_parts_that_come_to_one_state_are_one_piece_again(layers):
    image = Resource("array", "image", format="R8_UNORM", extent=(4, 4, 1), layers=layers)
    cells = Cells(resolve_graph(Graph((image,), ())), image)
    to_general = Barrier("array", old_layout="UNDEFINED", new_layout="GENERAL")
    for layer in range(1, layers):
        cells.apply(((layer, layer + 1),), to_general, family=0)
    assert len(cells.within(cells.whole)) == layers
    cells.apply(cells.whole, to_general, family=0)
    assert [(span, state.layout) for span, state in cells.within(cells.whole)] == [((0, layers), "GENERAL")]
