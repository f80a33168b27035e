"""Nova's host filters, under Nova's module and class names."""
