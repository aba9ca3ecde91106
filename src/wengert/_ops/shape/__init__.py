"""Ops that view, join, split or rearrange tensors."""
