import unittest

from shipping import price


class PriceTest(unittest.TestCase):
    def test_each_weight_band_at_both_ends(self) -> None:
        for grams, cents in {1: 390, 500: 390, 501: 690, 5_000: 690, 5_001: 1_490, 30_000: 1_490}.items():
            self.assertEqual(price(grams, 0, 0), cents)

    def test_weights_just_outside(self) -> None:
        for grams in (0, 30_001):
            self.assertRaises(ValueError, price, grams, 0, 0)

    def test_a_large_order_ships_free(self) -> None:
        self.assertEqual([price(1, order, 0) for order in (9_999, 10_000)], [390, 0])

    def test_a_long_way_costs_more_even_then(self) -> None:
        self.assertEqual([price(1, 10_000, kilometres) for kilometres in (800, 801)], [0, 450])
