"""Questions that are answered by asking the one engine, often on a fork of the cloud."""
