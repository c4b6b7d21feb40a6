"""What each kind of agent does with one attempt at a node."""
