"""What a run leaves on disk: its bundle, and the `--out` folder that holds it."""
