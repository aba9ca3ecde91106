"""What `import torch` finds in a worker process of `wengert run`. It replaces itself."""

from wengert._cli.run import aliases

aliases.install()
