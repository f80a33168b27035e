"""What the overcommit controller is told: rules, alerts and metrics."""
