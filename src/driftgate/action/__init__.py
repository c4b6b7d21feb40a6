"""The GitHub Action: inputs and the event become settings."""
