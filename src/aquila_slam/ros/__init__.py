"""The ROS 2 nodes. Each converts messages, calls its stage and publishes."""

import os
import signal

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are tiny, and idle BLAS threads spin
signal.signal(signal.SIGINT, signal.SIG_DFL)  # until a node is up, there is nothing to save or to explain
