"""HTTP, git, GitHub and S3."""
