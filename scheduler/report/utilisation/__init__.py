"""The answer of `report` for a terminal, a spreadsheet, Prometheus and a browser."""
