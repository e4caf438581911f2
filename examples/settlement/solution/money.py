"""Amounts as text and as whole cents."""

import re


def parse(text: str) -> int:
    """The cents in an amount such as "12", "12.5" or "-0.05". Anything else raises ValueError."""
    match = re.fullmatch(r"(-?)([0-9]+)(?:\.([0-9]{1,2}))?", text)
    if match is None:
        raise ValueError(f"not an amount: {text!r}")
    sign, units, fraction = match.groups("")
    cents = int(units) * 100 + int(fraction.ljust(2, "0"))
    return -cents if sign else cents


def show(cents: int) -> str:
    """The amount with two decimals, such as "12.50" or "-0.05"."""
    units, rest = divmod(abs(cents), 100)
    return f"{'-' if cents < 0 else ''}{units}.{rest:02}"
