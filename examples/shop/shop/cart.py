"""What a customer is about to buy."""

from dataclasses import dataclass, field

from shop.prices import price, shipping


@dataclass
class Cart:
    quantities: dict[str, int] = field(default_factory=dict)

    def add(self, item: str, quantity: int = 1) -> None:
        if quantity < 1:
            raise ValueError(f"invalid quantity: {quantity}")
        self.quantities[item] = self.quantities.get(item, 0) + quantity

    def subtotal(self) -> int:
        return sum(price(item) * quantity for item, quantity in self.quantities.items())

    def total(self) -> int:
        return self.subtotal() + shipping(self.subtotal())
