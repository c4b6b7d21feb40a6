"""The one implementation behind suite asserts and node assertions."""
