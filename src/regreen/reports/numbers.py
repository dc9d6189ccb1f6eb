"""Numbers as reports write them. A bad one is dropped, since the outcome matters more."""

import math


def to_count(text: str | None) -> int:
    digits = (text or "").strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 10 else 0


def to_seconds(text: str | None, *, per_second: int = 1) -> float | None:
    if not text:
        return None
    # Runners format for the machine's locale, as 1,234.5 or 1.234,5: the last mark is the decimal one.
    if "," in text:
        text = text.replace(",", "") if text.rfind(".") > text.rfind(",") else text.replace(".", "")
    try:
        seconds = float(text.replace(",", ".")) / per_second
    except ValueError:
        return None
    return seconds if math.isfinite(seconds) and seconds >= 0 else None
