"""What `import` saved."""

import shlex

from scheduler.model.results import Imported
from scheduler.report.page import Page, counted


def show_imported(page: Page, imported: Imported) -> None:
    *most, last = (counted(count, section[:-1].replace("_", " ")) for section, count in imported.counts.items())
    page.heading(f"Saved {', '.join(most)} and {last} of Nova {imported.release} to {imported.path}.")
    for note in imported.notes:
        page.item("- ", note)
    if imported.renamed:
        page.item("- ", f"Replaced {counted(len(imported.renamed), 'name')}; -f json lists them, for you alone.")
    page.heading(f"Next: dryfit lint --cloud {shlex.quote(imported.path)} --config-file nova.conf", "")
