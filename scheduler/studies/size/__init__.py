"""How many hosts must be added."""
