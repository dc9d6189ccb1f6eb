"""Rules that every tool call passes, going in and coming out."""
