"""Every name that the op modules list in `__all__`."""

from wengert._ops.analytic import *
from wengert._ops.arithmetic import *
from wengert._ops.comparison import *
from wengert._ops.complexes import *
from wengert._ops.conversion import *
from wengert._ops.creation import *
from wengert._ops.duplication import *
from wengert._ops.interchange import *
from wengert._ops.joining import *
from wengert._ops.layout import *
from wengert._ops.legacy import *
from wengert._ops.numpy_protocols import *
from wengert._ops.products import *
from wengert._ops.random_fills import *
from wengert._ops.reductions import *
from wengert._ops.sampling import *
from wengert._ops.selection import *
from wengert._ops.settings import *
from wengert._ops.shapes import *
from wengert._ops.short_time import *
from wengert._ops.storage import *
from wengert._ops.tapers import *
from wengert._ops.triangles import *
from wengert._ops.variates import *
from wengert._ops.windows import *
