"""File formats, read with line numbers."""
