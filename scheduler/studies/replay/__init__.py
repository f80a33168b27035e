"""A history of boots and deletes, run through the engine: the study behind `dryfit replay`."""
