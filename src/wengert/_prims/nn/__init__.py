"""The primitives behind layers and losses."""
