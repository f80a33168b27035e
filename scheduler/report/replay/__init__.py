"""The answer of `replay`, in each format."""
