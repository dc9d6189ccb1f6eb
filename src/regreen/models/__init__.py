"""One request to one model, and its price. The only code that knows a model vendor."""
