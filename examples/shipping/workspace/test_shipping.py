import unittest

from shipping import price


class PriceTest(unittest.TestCase):
    def test_a_small_parcel(self) -> None:
        self.assertEqual(price(200, 2_000, 50), 390)
