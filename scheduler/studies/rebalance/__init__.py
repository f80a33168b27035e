"""Few migrations that free whole hosts, make room for a large flavor, or cool hot hosts."""
