from itertools import pairwise

import pytest
from versions import Version, newest

ASCENDING = ["0.9.0", "1.0.0-1", "1.0.0-a", "1.0.0-a.2", "1.0.0-a.10", "1.0.0-a.b", "1.0.0-rc.1", "1.0.0", "1.0.1-a"]


class Tag(Version):
    syntax = "v" + Version.syntax


@pytest.mark.parametrize(("older", "newer"), list(pairwise(ASCENDING)))
def test_order(older, newer):
    assert Version.parse(older) < Version.parse(newer)
    assert not Version.parse(newer) < Version.parse(older)


def test_a_subclass_orders_alike():
    assert newest(["v2.0.0", "v2.0.0-rc.1"], Tag) == "v2.0.0"
