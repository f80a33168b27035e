"""Hypothesis strategies for entries of the cloud file. Sizes are few and small, so that hosts tie and fill up."""

from typing import Any

from hypothesis import strategies as st

from filters.extra_specs_ops import OPERATORS

Entries = st.SearchStrategy[dict[str, Any]]
_pick = st.sampled_from

words = st.text("abAB1.,-<>=", min_size=1, max_size=3)
numbers = st.one_of(st.integers(-5, 5), st.floats(allow_nan=False)).map(str)
values = st.one_of(words, numbers, st.text(max_size=6))
tokens = st.one_of(_pick([*OPERATORS, "nan", "1_0", "a", "1"]), values)
_spaced_tokens = st.tuples(_pick([" ", " ", " ", "", "\t", "\u00a0 "]), tokens).map("".join)
# What a flavor may ask of a value: any text, or an operator with operands that may not suit it.
requirements = st.one_of(
    st.text(), st.tuples(_pick(OPERATORS), st.lists(_spaced_tokens, max_size=5).map("".join)).map("".join)
)


def extra_specs(*keys: str, values: st.SearchStrategy[str] = requirements) -> Entries:
    """Some of these keys."""
    return st.fixed_dictionaries({}, optional=dict.fromkeys(keys, values))


def hosts(**fields: st.SearchStrategy[Any]) -> Entries:
    """Without a name. `fields` adds or replaces keys."""
    required = {"vcpus": _pick([2, 4, 8]), "memory_mb": _pick([4096, 8192]), "disk_gb": _pick([40, 100])}
    optional = {
        "cpu_allocation_ratio": _pick([1.0, 1.5]),
        "ram_allocation_ratio": _pick([0.9, 1.5]),
        "reserved_host_disk_mb": _pick([1500]),
        "hypervisor_version": _pick([6002000, 9000000]),
        "state": _pick(["up", "up", "up", "down"]),
    }
    return _entries(required | fields, optional)


def flavors(**fields: st.SearchStrategy[Any]) -> Entries:
    """Without a name. `fields` adds or replaces keys, as in `flavors(extra_specs=extra_specs("tier"))`."""
    required = {"vcpus": _pick([1, 2, 3]), "ram": _pick([512, 2048, 3000]), "disk": _pick([0, 10, 30])}
    return _entries(required | fields, {"swap": _pick([512, 1536]), "ephemeral": _pick([5])})


def _entries(required: dict[str, Any], optional: dict[str, Any]) -> Entries:
    return st.fixed_dictionaries(required, optional={key: optional[key] for key in optional if key not in required})
