"""HOT's versions. Each is a date, so they compare as text."""

from scheduler.errors import BadInput
from scheduler.orchestration.values import Value

ICEHOUSE = "2013-05-23"
JUNO = "2014-10-16"
KILO = "2015-04-30"
LIBERTY = "2015-10-15"
MITAKA = "2016-04-08"
NEWTON = "2016-10-14"
OCATA = "2017-02-24"
PIKE = "2017-09-01"
QUEENS = "2018-03-02"
ROCKY = "2018-08-31"
WALLABY = "2021-04-16"

_BY_NAME = {"newton": NEWTON, "ocata": OCATA, "pike": PIKE, "queens": QUEENS, "rocky": ROCKY, "wallaby": WALLABY}
_DATES = (ICEHOUSE, JUNO, KILO, LIBERTY, MITAKA, *_BY_NAME.values())


def parse_version(written: Value) -> str:
    version = _BY_NAME.get(str(written), str(written))
    if version not in _DATES:
        raise BadInput(f"unknown version; Heat knows {', '.join([*_DATES, *_BY_NAME])}")
    return version
