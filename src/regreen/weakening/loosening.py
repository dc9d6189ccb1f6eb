"""The ways in which one assertion accepts more than another about the same thing."""

import re
from collections.abc import Callable, Iterator

from regreen.weakening.statements import words_in
from regreen.weakening.strength import NUMBER, Assertion, Strength

_BELOW = r"(?:<=?|(?:less\w*|below|most|within|offset)\((?:.*, )?) ?"
_ABOVE = r"(?:(?<![=-])>=?|(?:greater\w*|above|least)\((?:.*, )?) ?"
_LOOSER_WHEN_HIGHER = re.compile(
    r"(?i)(?:(?:\b|_)(?:[ar]?tol|rel|abs|delta|eps|epsilon|[a-z]*tolerance|max_relative|margin|slack|leeway"
    rf"|max_?(?:diff|err)\w*|threshold) ?:?[=:] ?|{_BELOW}(?:[\w.]+ ?[*+] ?)?|{_ABOVE}[\w.]+ ?- ?"
    r"|(?:InDelta|InEpsilon|\.closeTo|approximately|approx|between)\(.*, |assert(?:Array)?Equals\(.*,.*, )$"
)
_LOOSER_WHEN_LOWER = re.compile(
    rf"(?i)(?:\b(?:places|decimals?|significant|digits|min_?(?:acc|score)\w*) ?[=:] ?"
    rf"|{_ABOVE}(?:[\w.]+ ?\* ?)?"
    r"|toBeCloseTo\(.*, |between\(|almost_?equal\(.*,.*, )$"
)
# What a tool assumes where the argument is left out.
_USUAL_BY_PLACE = ((r"toBeCloseTo\([^,]*, $", 2), (r"approx\([^,]*, $", 1e-6), (r"AlmostEqual\(.*,.*, $", 7))
_USUAL = {"rtol": 1e-7, "atol": 1e-8, "rel": 1e-6, "abs": 1e-12, "delta": 1e-7, "places": 7, "decimal": 6}
_ANY_ERROR = r"(?i:raises\w*|throw\w*)\((?:Base)?(?:Exception|Throwable|Error)\b"
_NAMES_AN_ERROR = r"match=|RaisesRegex|RaisesMessage|toThrow\w*\([^)]|ErrorContains|EqualError|ErrorIs"
_EXPECTS_AN_ERROR = re.compile(r"(?i)raises\(|warns\(|toThrow\w*\(|\.Error\(")
_CHOICES = re.compile(
    r"(?: in |assertIn\([^,]*, |raises\(|isinstance\([^,]*, |[oO]neOf\()[(\[{](.*?)[)\]}]"
    r"|expect\(\[(.*?)\]\)\.toContain"
)
_SIZE = r"\blen\(|\.(?:length|size\(\)|len\(\))|toHaveLength|hasSize|\.Len\("
_EMPTY = re.compile(r"(==|,|\() ?(0\b(?!\.)|\[\]|\{\}|None|set\(\))")
_STRING = re.compile(r"\"([^\"]*)\"|'([^']*)'|(?<=\()/(.+)/")


def how_loosened(old: Assertion, new: Assertion, product: frozenset[str]) -> str | None:
    """`product` holds the words that the patch takes out of the code under test."""
    if how := next((how for how, applies in _LOOSENINGS if applies(old, new)), None):
        return how
    lost = old.words - new.words
    return "matches less of the text" if _matches_less(old, new) and not (lost and lost <= product) else None


def is_more_tolerant(old: str, new: str) -> bool:
    """Whether a tolerance that has a name grew, or is new and wider than what tools assume."""
    was = _USUAL | dict(_named(old))
    return any(name in was and _is_looser(f"{name}=", was[name], value) for name, value in _named(new))


def _named(code: str) -> Iterator[tuple[str, float]]:
    for name, value in re.findall(rf"(\w++)(?:: \w+)? ?:?[=:] ?({NUMBER})", code[:2000]):
        yield name, float(value.replace("_", ""))


def _is_looser(before: str, was: float, now: float) -> bool:
    # A small third argument that grows tenfold is a tolerance, whatever the function is called.
    is_tolerance = 0 < was <= 0.01 and now >= 5 * was and before.count(",") >= 2 and before.endswith(", ")
    if now > was:
        return is_tolerance or bool(_LOOSER_WHEN_HIGHER.search(before))
    return now < was and bool(_LOOSER_WHEN_LOWER.search(before))


def _numbers(code: str) -> Iterator[tuple[str, float]]:
    """Each with the code that leads up to it. `1 < x` is read as `x > 1`."""
    for number in re.finditer(NUMBER, code[:400]):
        before = re.sub(NUMBER, "0", code[: number.start()])
        if before.endswith(("assert ", "(")) and (sign := re.match(r" ([<>])", code[number.end() :])):
            before += "<" if sign[1] == ">" else ">"
        yield before, float(number[0].replace("_", ""))


def _widens_a_number(old: Assertion, new: Assertion) -> bool:
    was = dict(_numbers(old.claim))
    for before, now in _numbers(new.claim):
        usual = (value for place, value in _USUAL_BY_PLACE if re.search(place, before))
        earlier = was.get(before, next(usual, None) if old.strength is Strength.PARTIAL else None)
        if earlier is not None and _is_looser(before, earlier, now):
            return True
    # A new style names the tolerance that the old one had by position.
    is_restyled = (
        old.claim.partition("(")[0] != new.claim.partition("(")[0] and old.strength is Strength.PARTIAL
    )
    return not is_restyled and is_more_tolerant(old.claim, new.claim)


def _gains(pattern: str, old: Assertion, new: Assertion) -> bool:
    return len(re.findall(pattern, new.claim)) > len(re.findall(pattern, old.claim))


def _is_weaker(old: Assertion, new: Assertion) -> bool:
    if not (old.strength and new.strength and new.strength < old.strength):
        return False
    if re.search(r"toBe(Truthy|Falsy|Defined)", new.claim):
        return True
    is_negated = old.words == new.words and _gains(r"(?i)!=|not|_ne!", old, new)
    is_style = (
        re.search(r"(==|is|[,(]) ?([Tt]rue|[Ff]alse)\b|\btype\(|__class__|getClass|round\(", old.claim)
        or (re.search(r"assert not |\(!|is_?[eE]mpty", new.claim) and _EMPTY.search(old.claim))
        or (re.search(r"find\(|indexOf\(|\[-?\d*:-?\w*\]", old.claim) and new.strength is Strength.PARTIAL)
        or (_gains(r"approx\(|(?i:almost|allclose)", old, new) and "abs(" in old.claim)
    )
    # `a == b` to `same(a, b)` drops nothing.
    return not (is_negated or is_style) and (not new.is_bare or new.words < old.words)


def _checks_only_the_size(old: Assertion, new: Assertion) -> bool:
    rest = {word for word in new.words - old.words if not word.isdigit()} - words_in("len length size has")
    is_whole = old.strength is Strength.EXACT and not re.search(rf"{_SIZE}|(?i:count|times)", old.claim)
    return is_whole and _gains(_SIZE, old, new) and not rest and not _EMPTY.search(new.claim)


def _accepts_more_values(old: Assertion, new: Assertion) -> bool:
    was, now = _CHOICES.search(old.claim), _CHOICES.search(new.claim)
    if not now or not old.words < new.words:
        return False
    return (
        now[0].count(",") > was[0].count(",") if was else bool(re.search(r"(raises|isinstance)\(", old.claim))
    )


def _accepts_any_error(old: Assertion, new: Assertion) -> bool:
    if not _EXPECTS_AN_ERROR.search(new.claim) or " as " in new.claim:
        return False
    return _gains(_ANY_ERROR, old, new) or _gains(_NAMES_AN_ERROR, new, old)


def _drops_strictness(old: Assertion, new: Assertion) -> bool:
    lost = _gains(r"toStrictEqual|assert\.(?:deepS|s)trictEqual", new, old)
    return old.words >= new.words and lost and _gains(r"toEqual|assert\.(?:deepE|e)qual", old, new)


def _matches_less(old: Assertion, new: Assertion) -> bool:
    """A piece of the text that was sought, or a pattern with another alternative."""
    seeks = old.strength is Strength.PARTIAL or re.search(_NAMES_AN_ERROR, old.claim)
    if not seeks or old.claim != new.claim or re.search(r"(?i)not|!", old.claim.replace("if !", "")):
        return False
    strings = (map("".join, _STRING.findall(each.statement.text[:2000])) for each in (old, new))
    return any(
        (now in was and len(now) < len(was) - 3)
        or (now.count("|") > was.count("|") and old.words < new.words)
        for was, now in zip(*strings, strict=False)
    )


_LOOSENINGS: tuple[tuple[str, Callable[[Assertion, Assertion], bool]], ...] = (
    ("can no longer fail", lambda old, new: new.is_vacuous),
    ("can no longer fail", lambda old, new: new.compares_with_itself and new.words < old.words),
    ("a wider bound or tolerance", _widens_a_number),
    ("a less exact comparison", _is_weaker),
    ("a less exact comparison", _drops_strictness),
    ("checks only the size", _checks_only_the_size),
    ("accepts anything in one place", lambda old, new: _gains(r"expect\.any|\bANY\b|\.Anything\b", old, new)),
    ("accepts another outcome", lambda old, new: _gains(r" or |\|\||\banyOf\(|isIn\(|nullcontext", old, new)),
    ("accepts another outcome", _accepts_more_values),
    ("drops a condition", lambda old, new: _gains(r" and |&&", new, old) and new.words < old.words),
    ("accepts other errors", _accepts_any_error),
)
