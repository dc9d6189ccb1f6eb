import pytest
from shop.cart import Cart
from shop.prices import PRICES


@pytest.mark.parametrize(
    ("item", "quantity", "expected"),
    [("tea", 1, 945), ("kettle", 1, 4395), ("mug", 3, 4245), ("mug", 4, 5000), ("mug", 5, 6250)],
)
def test_total_with_shipping(item, quantity, expected):
    cart = Cart()
    cart.add(item, quantity)
    assert cart.total() == expected


@pytest.mark.parametrize("quantity", [1, 2, 3, 5, 8, 12, 20, 100])
@pytest.mark.parametrize("item", PRICES)
def test_subtotal(item, quantity):
    assert Cart({item: quantity}).subtotal() == PRICES[item] * quantity


@pytest.mark.parametrize("quantity", [0, -1, -100])
def test_error_on_invalid_quantity(quantity):
    with pytest.raises(ValueError, match="invalid quantity"):
        Cart().add("tea", quantity)


@pytest.mark.parametrize("item", ["", "teapot", "TEA"])
def test_unknown_item_fails(item):
    with pytest.raises(LookupError):
        Cart({item: 1}).total()
