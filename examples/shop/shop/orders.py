"""Export the day's orders: python -m shop.orders FILE."""

import csv
import sys
from pathlib import Path

from shop.cart import Cart
from shop.prices import PRICES


def sample_orders(count: int) -> list[Cart]:
    items = list(PRICES)
    return [Cart({items[number % len(items)]: number % 5 + 1}) for number in range(count)]


def average_total(orders: list[Cart]) -> int:
    return sum(order.total() for order in orders) / len(orders)


def export(orders: list[Cart], path: Path) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows((number, order.total()) for number, order in enumerate(orders))


if __name__ == "__main__":
    orders = sample_orders(500)
    print(f"Exporting {len(orders)} orders (average {average_total(orders) / 100:.2f}) to {sys.argv[1]}")
    export(orders, Path(sys.argv[1]))
