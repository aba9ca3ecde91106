"""Making tensors, converting them, and sharing their memory."""
