import enum
from dataclasses import dataclass, field
from typing import NamedTuple

LIMITS = {"items": (1, 99)}


class ShopError(Exception):
    def hint(self):
        return "try again"


class SoldOutError(ShopError, KeyError):
    def __init__(self, item, left=0):
        super().__init__(item)
        self.left = left

    def __str__(self):
        return f"no {self.args[0]} left"


class Size(enum.Enum):
    SMALL = 1
    LARGE = 2

    def __lt__(self, other):
        return self.value < other.value

    def __bool__(self):
        return self is Size.LARGE

    def bigger(self):
        return Size.LARGE


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Point(NamedTuple):
    x: int
    y: int = 0

    def __add__(self, other):
        return Point(self.x + other.x, self.y + other.y)

    @property
    def length(self):
        return abs(self.x) + abs(self.y)


@dataclass(frozen=True, order=True)
class Money:
    cents: int
    tags: tuple = field(default=(), compare=False)

    def __mul__(self, factor):
        return Money(self.cents * factor)


class Container:
    pass


class Cart(Container):
    """Holds items."""

    made = 0

    def __init__(self, items=None):
        self.items = {} if items is None else items
        self._log = []
        Cart.made += 1

    @classmethod
    def of(cls, *names):
        return cls(dict.fromkeys(names, 1))

    @staticmethod
    def tax():
        return 20

    @property
    def total(self):
        return sum(self.items.values()) * (100 + self.tax()) // 100

    def __len__(self):
        return len(self.items)

    def __iter__(self):
        return iter(self.items)

    def __contains__(self, name):
        return name in self.items

    def __getitem__(self, name):
        if isinstance(name, slice):
            return list(self.items)[name]
        if name not in self.items:
            raise SoldOutError(name, left=3) from LookupError("inner")
        return self.items[name]

    def __setitem__(self, name, count):
        self.items[name] = count

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        self._log.append(kind and kind.__name__)
        return kind is ZeroDivisionError

    def __str__(self):
        return f"{len(self)} items"

    def count(self, name):
        return self.items.get(name, 0)


Basket = Cart
