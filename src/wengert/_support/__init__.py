"""General helpers that know nothing of tensors."""
