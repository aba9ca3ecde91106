"""The GPU toolkits that this build uses: none."""

__all__ = ["cuda", "debug", "hip", "rocm", "xpu"]

cuda = hip = rocm = xpu = None
debug = False
