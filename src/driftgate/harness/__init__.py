"""The part of driftgate that runs inside the user's Python: 3.9 or newer, standard library only."""
