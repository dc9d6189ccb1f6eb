"""Durable orchestration. Only this package imports DBOS, and only in the modules that need it."""
