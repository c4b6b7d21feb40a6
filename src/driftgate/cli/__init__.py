"""The command line: flags become settings."""
