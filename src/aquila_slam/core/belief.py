"""The belief that a thing moves, as log-odds. Over zero, it is labelled moving."""

import numpy as np

PLAIN = np.float32(6.0)  # the most that one scan can say, either way
PRIOR = np.float32(-1.0)  # of what one scan finds moving, much only flickers. Under this, a point is mapped.
