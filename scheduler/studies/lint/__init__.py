"""Mistakes in a configuration and a cloud that can be seen without a request."""
