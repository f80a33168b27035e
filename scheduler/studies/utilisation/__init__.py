"""How well a cloud is used: the study behind `dryfit report`."""
