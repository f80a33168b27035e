"""Readers that turn files into the model, and the writer of cloud files."""
