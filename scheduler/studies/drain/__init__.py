"""Whether hosts can be emptied, and whether their loss would be survived."""
