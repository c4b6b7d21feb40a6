"""`driftgate import`: writes suites from what a team already has, and knows nothing of runs."""
