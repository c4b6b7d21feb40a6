"""HTTP, git and GitHub."""
