"""Several processes that work together, on MPI. Start them with `mpiexec -n 2 python train.py`.

Every rank must make the same collective calls in the same order. That is checked on each call.
"""

from wengert._support import exports as _exports
from wengert.distributed._collectives import *
from wengert.distributed._collectives import Work as _Work
from wengert.distributed._group import *

_exports.publish(__name__, _Work)
