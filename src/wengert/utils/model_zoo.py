"""Older names for downloading weights."""

from wengert.hub import load_state_dict_from_url as load_url, tqdm

__all__ = ["load_url", "tqdm"]
