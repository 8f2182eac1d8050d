"""The ROS 2 nodes. Each converts messages, calls its stage and publishes."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are tiny, and idle BLAS threads spin
