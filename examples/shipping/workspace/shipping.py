def price(grams: int, order_cents: int, kilometres: int) -> int:
    """What it costs to send a parcel, in cents."""
    if grams < 1 or grams > 30_000:
        raise ValueError("a parcel weighs from 1 g to 30 kg")
    if grams <= 500:
        cents = 390
    elif grams <= 5_000:
        cents = 690
    else:
        cents = 1_490
    if order_cents >= 10_000:
        cents = 0
    if kilometres > 800:
        cents += 450
    return cents
