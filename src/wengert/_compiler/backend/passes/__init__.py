"""From the recorded graph to an ordered list of fused groups with places in memory."""
