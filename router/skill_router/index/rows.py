"""Skills are addressed by their row in the index."""

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]
Mask = NDArray[np.bool_]


def spans(starts: Rows, counts: Rows) -> Rows:
    """`counts[i]` places from `starts[i]` on, for each `i` in turn."""
    places: Rows = (starts + counts - counts.cumsum()).repeat(counts)
    places += np.arange(len(places))
    return places
