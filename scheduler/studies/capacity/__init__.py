"""How many more servers fit, where, and what runs out first."""

from scheduler.studies.capacity.survey import Survey, flavors_that_fit

__all__ = ["Survey", "flavors_that_fit"]
