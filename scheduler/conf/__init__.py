"""Nova's options, read from Nova's files into a private ConfigOpts."""
