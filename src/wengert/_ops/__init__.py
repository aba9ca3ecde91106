"""The public operations: they check arguments, promote dtypes, and call primitives."""

from wengert._ops.public import *
