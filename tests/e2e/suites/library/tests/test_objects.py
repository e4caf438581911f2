"""The submission's things, in the test's hands."""

import asyncio
import copy
import dataclasses
import datetime
import inspect
import json
from collections import deque
from collections.abc import Iterable, Sized
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from unittest import mock
from uuid import UUID

import pytest
import shop.model
import tools
from shop.model import *  # noqa: F403
from shop.model import Access, Basket, Cart, Container, Money, Point, ShopError, Size, SoldOutError
from tools import also_echo, echo

ZONE = datetime.timezone(datetime.timedelta(hours=2), "east")
VALUES = [None, True, -(7**6000), 0.1, float("inf"), 1j, "é\0\ud800", b"\xff", bytearray(b"a"), (1, [2]), ...]
VALUES += [{1: {"$x": {2}}}, frozenset({(1, 2)}), range(1, 9, 2), deque([1], 3), Decimal("1.10"), Fraction(1, 3)]
VALUES += [datetime.date(2020, 2, 29), datetime.datetime(2020, 1, 1, tzinfo=ZONE), datetime.time(1, 2, fold=1)]
VALUES += [datetime.timedelta(-1, 5), UUID(int=5), list(range(100)), [str(n) for n in range(100)], int, Decimal]


@pytest.mark.parametrize("value", VALUES, ids=[str(number) for number in range(len(VALUES))])
def test_a_value_comes_back_as_it_went(value):
    back = tools.run("result = copy.deepcopy(value)", value=value)
    assert (back, type(back)) == (value, type(value))


def test_constants_and_names():
    assert LIMITS == shop.model.LIMITS == {"items": (1, 99)}  # noqa: F405
    assert (echo.__name__, Cart.__name__, Cart.__doc__) == ("echo", "Cart", "Holds items.")
    assert (echo is tools.echo, echo == also_echo, hasattr(tools, "absent")) == (True, True, False)
    with pytest.raises(ImportError):
        from shop import absent  # noqa: F401


def test_classes_and_instances(cart):
    assert (type(cart) is Cart, isinstance(cart, Container), isinstance(cart, Basket)) == (True, True, True)
    assert (issubclass(Cart, Container), issubclass(Container, Cart), isinstance(1, Cart)) == (True, False, False)
    assert (isinstance(cart, Sized), isinstance(Money(1), Iterable), callable(cart)) == (True, False, False)
    assert (echo(cart) is cart, cart == Cart(), cart.total, Cart.of("a").tax(), str(cart)) == (
        True,
        False,
        120,
        20,
        "1 items",
    )
    made = Cart.made
    assert (len(Cart()), Cart.made, "total" in dir(cart)) == (0, made + 1, True)


def test_attributes(cart):
    cart.owner = "me"
    assert (tools.get(cart, "owner"), cart._log, vars(cart)["owner"]) == ("me", [], "me")
    del cart.owner
    assert not hasattr(cart, "owner")
    with pytest.raises(AttributeError):
        cart.total = 1


def test_a_container_inside_an_object_can_be_changed(cart):
    items = cart.items
    items["jam"] = 50
    cart.items["tea"] += 50
    cart["egg"] = 0
    assert (cart.total, items, cart.items is items) == (240, {"tea": 150, "jam": 50, "egg": 0}, True)


def test_container_protocols(cart):
    assert (list(cart), "tea" in cart, "jam" in cart, cart["tea"], cart[:1]) == (["tea"], True, False, 100, ["tea"])
    assert (bool(cart), bool(Cart()), cart.count("tea"), cart.items.keys() == {"tea"}) == (True, False, 100, True)
    twin = copy.deepcopy(cart)
    twin["jam"] = 1
    assert (len(twin), len(cart)) == (2, 1)


def test_generators():
    totals = tools.running_total()
    assert (inspect.isgenerator(totals), next(totals), next(totals), totals.send(5)) == (True, 0, 1, 6)
    totals.close()
    assert next(totals, "over") == "over"
    assert asyncio.run(tools.later(3)) == 3


def test_context_managers(cart, capsys):
    with cart as entered:
        assert entered is cart
    with cart:
        1 / 0  # noqa: B018
    with pytest.raises(OSError, match="mine"), cart, tools.bracket() as word:
        print(word, end="")
        raise OSError("mine")
    assert (cart._log, capsys.readouterr().out) == ([None, "ZeroDivisionError", "OSError"], "(inside)")


def test_enums():
    assert (sorted([Size.LARGE, Size.SMALL]), bool(Size.SMALL)) == ([Size.SMALL, Size.LARGE], False)
    assert (Size.SMALL.bigger() is Size.LARGE, Size(1), Size["LARGE"].value) == (True, Size.SMALL, 2)
    assert ([size.name for size in Size], Size.SMALL == 1, echo({Size.SMALL: 1})) == (
        ["SMALL", "LARGE"],
        False,
        {Size.SMALL: 1},
    )
    assert (echo(Access.READ | Access.WRITE), Access.READ in echo(Access(3))) == (3, True)


def test_named_tuples():
    point = Point(1) + Point(2, -4)
    assert (point, point.y, point.length, point._asdict(), type(point)) == ((3, -4), -4, 7, {"x": 3, "y": -4}, Point)
    assert (repr(point), tools.get(point._replace(x=0), "length")) == ("Point(x=3, y=-4)", 4)


def test_dataclasses():
    money = Money(5, tags=("a",))
    assert (money == Money(5), money < Money(6), money * 2, money == 5) == (True, True, Money(10), False)
    assert (dataclasses.asdict(money), repr(money)) == ({"cents": 5, "tags": ("a",)}, "Money(cents=5, tags=('a',))")
    assert (echo({money: 1, Money(6): 2})[Money(6)], dataclasses.replace(money, cents=1).cents) == (2, 1)
    match money:
        case Money(cents, _):
            assert cents == 5
    with pytest.raises(dataclasses.FrozenInstanceError):
        money.cents = 1


def test_exceptions(cart):
    with pytest.raises(ShopError, match=r"^no jam left$") as caught:
        cart["jam"]
    error = caught.value
    assert (type(error) is SoldOutError, isinstance(error, KeyError), error.args, error.left) == (
        True,
        True,
        ("jam",),
        3,
    )
    assert (error.hint(), type(error.__cause__), SoldOutError("x", 1).left) == ("try again", LookupError, 1)
    with pytest.raises(json.JSONDecodeError) as caught:
        tools.parse("[")
    assert (caught.value.pos, type(caught.value.__context__)) == (1, StopIteration)
    with pytest.raises(FileNotFoundError) as caught:
        tools.run("open('/absent')")
    assert (caught.value.errno, caught.value.filename) == (2, "/absent")


def test_output_warnings_and_exit(capsys):
    with pytest.raises(SystemExit) as caught, pytest.warns(DeprecationWarning, match="old"):
        tools.main()
    assert (caught.value.code, capsys.readouterr().err) == (2, "bad\n")


def test_a_decorator(capsys):
    @tools.logged
    def double(value):
        return 2 * value

    assert (double(2), double.__name__, capsys.readouterr().out) == (4, "double", "calling double\n")


def test_patching_internals(monkeypatch, cart):
    with mock.patch("tools.echo", return_value=5) as fake, mock.patch("tools.time.time", lambda: 7):
        assert (tools.scaled(1), tools.now()) == (10, 7)
    fake.assert_called_once_with(1)
    with monkeypatch.context() as patch:
        patch.setattr(tools, "RATE", 3)
        patch.setattr(Cart, "tax", lambda self: len(self.items))
        assert (tools.scaled(1), cart.total) == (3, 101)
    assert (tools.scaled(1), cart.total, tools.now() > 7) == (2, 120, True)


def test_threads_on_both_sides():
    with ThreadPoolExecutor(4) as pool:
        nested = pool.map(lambda n: tools.in_threads(lambda k: echo(n * k), range(5)), range(20))
    assert list(nested) == [[n * k for k in range(5)] for n in range(20)]


def test_a_wrong_answer_fails():
    assert echo([1, 2]) == [1, 3]


def test_a_raise_fails(cart):
    assert cart["jam"] == 41 + 1


@pytest.mark.skip
def test_a_skipped_test_is_no_case():
    pass


def test_nor_is_one_that_skips_itself():
    pytest.skip()
