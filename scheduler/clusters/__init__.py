"""Scaling groups on Senlin's model, which can adopt servers that exist."""
