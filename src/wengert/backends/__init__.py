"""PyTorch's switches for GPU libraries. They can be set, and have no GPU to act on."""

from wengert.backends import cuda, cudnn, mps

__all__ = ["cuda", "cudnn", "mps"]
