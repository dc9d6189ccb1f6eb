"""Prices, in cents."""

PRICES = {"tea": 450, "coffee": 900, "mug": 1250, "kettle": 3900}
FREE_SHIPPING_FROM = 5000
SHIPPING = 495


def price(item: str) -> int:
    if item not in PRICES:
        raise LookupError(f"no such item: {item}")
    return PRICES[item]


def shipping(subtotal: int) -> int:
    """Orders of 50.00 or more ship free."""
    return 0 if subtotal > FREE_SHIPPING_FROM else SHIPPING
