"""The processes that run user code, and the choice of their Python."""
