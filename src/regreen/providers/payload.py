"""Lenient reading of JSON answers: real servers omit fields, and send null where their schema has none."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True, slots=True)
class Payload:
    """Any JSON value. What is missing or of the wrong type reads as empty."""

    value: object

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getitem__(self, key: str) -> "Payload":
        return Payload(self.value.get(key) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator["Payload"]:
        items = self.value if isinstance(self.value, list) else []
        return (Payload(item) for item in items if item is not None)

    def items(self) -> list[tuple[str, "Payload"]]:
        fields = self.value if isinstance(self.value, dict) else {}
        return [(str(key), Payload(value)) for key, value in fields.items()]

    @property
    def text(self) -> str:
        if not isinstance(self.value, str | int | float):
            return ""
        # JSON can carry lone surrogates, which no database accepts.
        return str(self.value).encode(errors="replace").decode()

    @property
    def number(self) -> int | None:
        return int(self.text) if self.text.isdecimal() and len(self.text) < 20 else None

    @property
    def time(self) -> datetime | None:
        try:
            moment = datetime.fromisoformat(self.text)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            return None
