"""What `compare` answers. The runs themselves are in `scheduler.comparison`."""
