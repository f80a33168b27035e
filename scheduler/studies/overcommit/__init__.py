"""A controller that gives each host its own memory ratio."""
