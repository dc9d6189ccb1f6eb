"""What runs with nobody at a terminal: durable tasks, and the handlers that carry them out."""
