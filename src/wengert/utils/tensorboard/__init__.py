"""Writing the files that TensorBoard shows."""

try:
    from wengert.utils.tensorboard.writer import SummaryWriter
except ModuleNotFoundError as error:
    raise ImportError(
        f"wengert.utils.tensorboard needs TensorBoard: pip install tensorboard ({error})"
    ) from None

__all__ = ["SummaryWriter"]
