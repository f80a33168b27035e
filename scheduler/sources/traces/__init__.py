"""Traces: a history of boots and deletes, read as a stream."""
