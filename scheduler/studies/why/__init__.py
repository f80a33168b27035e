"""Why this host, or why none."""
