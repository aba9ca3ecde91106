"""What `import torch` finds in a worker process, which inherits `sys.path`. It replaces itself."""

import sys

import wengert

del sys.modules[__name__]
wengert.install_as_torch()
