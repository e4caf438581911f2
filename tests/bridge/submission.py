"""An honest far end, which uses each kind of message."""

import copy
import enum
from collections import namedtuple
from decimal import Decimal

Point = namedtuple("Point", "x y")
Size = enum.IntEnum("Size", "SMALL LARGE")


class MissingError(KeyError):
    def __str__(self):
        return "missing"


def echo(value):
    return copy.deepcopy(value)


def apply(change, target):
    {"append": lambda: target.append([len(target)]), "reverse": target.reverse, "pop": lambda: target and target.pop()}[
        change
    ]()


def explore(fixture, data, pair, callback):
    data.append(fixture.value is data)
    fixture.value = Point(Decimal(1), Size.LARGE)
    yield [callback(pair), next(fixture.rooms()), dir(fixture), vars(fixture)]
    yield hasattr(fixture.library, "set"), hasattr(fixture.namespace, "keys"), type(fixture).__name__
    yield callback(fixture.rooms), callback(type(fixture)), callback(int)


def fail():
    raise MissingError(1)


def read(target, name):
    return getattr(target, name)


def keep(row, rows=[]):  # noqa: B006
    rows.append(row)
