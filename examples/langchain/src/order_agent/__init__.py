"""A support agent that looks orders up before it answers."""
