import pytest
from versions import Version, newest


def test_parse():
    assert Version.parse("1.20.3-rc.1") == Version((1, 20, 3), ("rc", "1"))


@pytest.mark.parametrize("text", ["", "1.2", "1.2.3-", "v1.2.3"])
def test_parse_refuses(text):
    with pytest.raises(ValueError, match="not a version"):
        Version.parse(text)


def test_newest_compares_numbers():
    assert newest(["1.9.0", "1.10.0", "1.2.0"]) == "1.10.0"
