"""Seeded property tests. tests/fuzz/bridge_fuzzer.py goes on where the last one stops."""

import copy
import datetime
import gc
import random
from collections import deque
from decimal import Decimal
from fractions import Fraction

import pytest
import wiring
from proctor_bridge import codec, containers


@pytest.fixture
def far():
    peer, _ = wiring.connect()
    return peer.request("import", "submission")[0]


def any_key(dice, depth):
    leaves = [None, True, dice.getrandbits(dice.choice([3, 63, 64, 300])) * dice.choice([1, -1]), dice.uniform(-9, 9)]
    leaves += ["".join(dice.choices('a"\\\n\0é\ud800😀', k=3)), dice.randbytes(2), Decimal(dice.randrange(99)) / 8, 2j]
    leaves += [Fraction(dice.randrange(9), 7), datetime.date.fromordinal(dice.randint(1, 10**6)), wiring.Colour.RED]
    if depth and dice.random() < 0.3:
        return dice.choice([tuple, frozenset, wiring.Pair._make])([any_key(dice, depth - 1) for _ in range(2)])
    return dice.choice(leaves)


def any_value(dice, depth=3):
    size = dice.choice([0, 1, 3, 40]) if depth == 1 else dice.randrange(4)
    if not depth or dice.random() < 0.2:
        return any_key(dice, depth)
    if dice.random() < 0.3:
        return dice.choice([dict, lambda pairs: {key for key, _ in pairs}])(
            (any_key(dice, 1), any_value(dice, depth - 1)) for _ in range(size)
        )
    return dice.choice([list, tuple, deque])(any_value(dice, depth - 1) for _ in range(size))


def test_any_value_comes_back_equal_and_of_its_type(far):
    dice = random.Random(1)
    for _ in range(300):
        value = any_value(dice)
        back = far.echo(value)
        assert (back, type(back)) == (value, type(value))


def test_shared_lists_stay_as_they_would_in_one_process(far):
    import submission

    dice = random.Random(2)
    shared = [[] for _ in range(3)]
    shared[0].append(shared[1])
    local = copy.deepcopy(shared)
    for _ in range(1000):
        index, change = dice.randrange(3), dice.choice(["append", "reverse", "pop"])
        dice.choice([far, submission]).apply(change, shared[index])
        submission.apply(change, local[index])
        assert shared == local


def test_what_neither_side_holds_is_forgotten(far):
    def objects_after(calls):
        for _ in range(calls):
            far.echo([[1], {2: object()}])
        gc.collect()
        return len(gc.get_objects())

    few = objects_after(100)
    assert objects_after(2000) - few < 100


def test_a_calls_work_does_not_grow_with_what_both_sides_hold(far, monkeypatch):
    compared = []
    monkeypatch.setattr(codec, "content_of", lambda *args: compared.append(None) or containers.content_of(*args))
    monkeypatch.setattr(containers, "WEIGHT_PER_LINE", 10_000)
    rows, totals = [{"id": number} for number in range(3000)], []
    for row in rows:
        far.keep(row)
        totals.append(len(compared))
    assert totals[2999] - totals[2000] < 1.2 * (totals[1499] - totals[500]) < 300_000


def test_damaged_messages_reach_nothing_hidden():
    peer, lines = wiring.connect()
    assert wiring.converse(peer)[-1] == "missing"
    dice = random.Random(3)
    assert 0 < sum(wiring.attack(lines, dice) for _ in range(1500)) < 1500


def test_the_same_damage_reaches_it_without_the_guard(monkeypatch):
    peer, lines = wiring.connect()
    wiring.converse(peer)
    monkeypatch.setattr(wiring.Guarded, "allows", lambda *_, **__: True)
    dice = random.Random(3)
    with pytest.raises(AssertionError):
        for _ in range(1500):
            wiring.attack(lines, dice)
