"""What the HTML pages share: each is one file that needs no network and no script."""

import jinja2

from scheduler.report.utilisation import words


def template_environment(package: str) -> jinja2.Environment:
    """For the templates of `package`, which may include style.css. Users' text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(each) for each in (package, "scheduler.report")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {each.__name__: each for each in (words.amount, words.label, words.percent)}
    return environment
