"""Dividing an amount without losing a cent."""


def allocate(cents: int, weights: dict[str, int]) -> dict[str, int]:
    """Each person's share of `cents`, in proportion to their weight.

    Shares are rounded down. The cents left over go, one each, to those who lost most by the rounding, and among equals
    to the name that sorts first. A refund (a negative amount) is the exact mirror of the same charge. The weights must
    be positive and there must be at least one; otherwise this raises ValueError.
    """
    if not weights or min(weights.values()) <= 0:
        raise ValueError("weights must be positive")
    if cents < 0:
        return {name: -share for name, share in allocate(-cents, weights).items()}
    total = sum(weights.values())
    shares = {name: cents * weight // total for name, weight in weights.items()}
    by_loss = sorted(weights, key=lambda name: (-(cents * weights[name] % total), name))
    for name in by_loss[: cents - sum(shares.values())]:
        shares[name] += 1
    return shares
