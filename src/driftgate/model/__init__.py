"""Results, baselines, diagnostics and redaction. No I/O."""
