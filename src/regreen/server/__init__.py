"""HTTP: webhooks, the API, health and metrics."""
