import pytest
from shop.model import Cart


@pytest.fixture
def cart():
    return Cart({"tea": 100})
