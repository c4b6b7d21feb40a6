"""The model gateway and its fixtures."""
