"""The result model: what a case did, what a run found, and what a store keeps of both."""
