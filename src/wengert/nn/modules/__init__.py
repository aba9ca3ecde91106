"""`Module` and the layers built on it. `wengert.nn` exports them all."""

from wengert._support import exports as _exports
from wengert.nn.modules import _compiled, _hookable, _loading
from wengert.nn.modules.activation import *
from wengert.nn.modules.adaptive import *
from wengert.nn.modules.attention import *
from wengert.nn.modules.batchnorm import *
from wengert.nn.modules.cells import *
from wengert.nn.modules.container import *
from wengert.nn.modules.conv import *
from wengert.nn.modules.distance import *
from wengert.nn.modules.dropout import *
from wengert.nn.modules.flatten import *
from wengert.nn.modules.lazy import *
from wengert.nn.modules.linear import *
from wengert.nn.modules.loss import *
from wengert.nn.modules.margin_loss import *
from wengert.nn.modules.module import *
from wengert.nn.modules.normalization import *
from wengert.nn.modules.padding import *
from wengert.nn.modules.parameters import *
from wengert.nn.modules.pooling import *
from wengert.nn.modules.rearranging import *
from wengert.nn.modules.rnn import *
from wengert.nn.modules.sparse import *
from wengert.nn.modules.transformer import *
from wengert.nn.modules.upsampling import *

# Only the classes: a submodule such as `utils` must not hide the one of `wengert.nn`.
globals()["__all__"] = sorted(name for name, it in globals().items() if isinstance(it, type))
_exports.publish(
    __name__,
    _compiled.OptimizedModule,
    _loading.IncompatibleKeys,
    _hookable.WithoutModule,
)
_exports.publish(f"{__name__}.module")
_CALLS_OPS_AS_A_USER = True  # so `explain` shows each of this package's calls as a step
