"""The `nodes` suite: a cluster made by the real binary, and what must be true of it."""
