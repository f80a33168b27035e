"""Nova's decision: admission, Placement, filters, weighers and the claim."""
