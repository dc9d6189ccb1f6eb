"""Serves the price list to the web client."""

from flask import Flask
from shop.prices import PRICES

app = Flask(__name__)


@app.get("/prices")
def prices() -> dict[str, int]:
    return PRICES
