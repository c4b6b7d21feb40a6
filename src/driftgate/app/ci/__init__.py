"""The use cases of a GitHub Actions job."""
