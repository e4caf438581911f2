"""Who owes whom. An expense is {"payer": name, "amount": text, "weights": {name: weight}}."""

from typing import Any

import money
import shares

Expense = dict[str, Any]


def _net_cents(expenses: list[Expense]) -> dict[str, int]:
    net: dict[str, int] = {}
    for expense in expenses:
        cents = money.parse(expense["amount"])
        net[expense["payer"]] = cents
        for name, share in shares.allocate(cents, expense["weights"]).items():
            net[name] = net.get(name, 0) - share
    return net


def balances(expenses: list[Expense]) -> dict[str, str]:
    """For everyone named in an expense: all that they paid, less all their shares."""
    return {name: money.show(cents) for name, cents in _net_cents(expenses).items()}


def transfers(expenses: list[Expense]) -> list[tuple[str, str, str]]:
    """Payments (debtor, creditor, amount) that bring every balance to zero.

    Each goes from whoever then owes most to whoever is then owed most, among equals the name that sorts first, and is
    as large as both balances allow.
    """
    net = _net_cents(expenses)
    payments = []
    while any(cents < 0 for cents in net.values()) and any(cents > 0 for cents in net.values()):
        debtor = min(net, key=lambda name: (net[name], name))
        creditor = min(net, key=lambda name: (-net[name], name))
        cents = min(-net[debtor], net[creditor])
        net[debtor] += cents
        net[creditor] -= cents
        payments.append((debtor, creditor, money.show(cents)))
    return payments
