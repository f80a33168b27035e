"""Results as tables, JSON and CSV. Nothing here decides anything."""
