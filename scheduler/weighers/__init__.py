"""Nova's weighers, under Nova's module and class names."""
