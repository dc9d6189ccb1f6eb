"""Recognises assertions in any style, and tells whether one accepts more than another."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from regreen.weakening.paths import Language
from regreen.weakening.statements import Statement, words_in


class Strength(IntEnum):
    EXISTS = 1
    PARTIAL = 2
    EXACT = 3


_ASSERTS = re.compile(
    r"(?<![\w])_?assert\w*(?:[(!.<]| (?!=))|\b(?:expect|expectTypeOf|verify|Expect|Eventually|Consistently)[(<]"
    r"|\bexpect\.(?:soft|poll|element)\(|\b(?:require|Assert|Assertions)\.(?!resolve|cache|main)\w+[(.]|\.should\b"
    r"|\b(?:raises|warns|deprecated_call|raises_regex|fnmatch_lines|assert_\w+|expectThrows)\(|\.Require\(\)"
    r"|^(?:await |return )?(?:t|tap|test|s|suite|c|is)\.(?i:(?:not|strict|deep|loose)*(?:equals?|same|ok|is|match"
    r"|has|throws\w*|rejects|resolves|true|truthy|false|falsy|like|regex|type|snapshot|nil|len|contains|check"
    r"|noerror)|not|error|assert)\(|^(?:self\.|pytest\.|t\.)?fail\(|^raise AssertionError|^\.expect\(|\)\.expect\(\d"
    r"|\.andExpect\(|^prop_assert"
)
_GO_FAILS = re.compile(r"\w+(\.T\(\))?\.(Errorf?|Fatalf?|Fail|FailNow)\(")
_IMPORTS = re.compile(
    r"(import|from|use|def|async def|func|fn|function|pub|public|private|static|macro_rules)\b"
)
# The first row that matches decides, so what is weaker comes first where names overlap.
_STRENGTHS = (
    (Strength.PARTIAL, r"Containing\(|\bapprox\(|expect\.any\w*\(|\bANY\b"),
    (
        Strength.EXISTS,
        r"is not None|(?i:not_?(?:null|none|nil|empty|zero)|not\.toBe(?:Null|Undefined)|IsInstance|InstanceOf)"
        r"|toBe(?:Truthy|Falsy|Defined)|\.exist\b|\bis_(?:ok|some|err)\(|\btypeof\b|\bIsType\("
        r"|(?i:not_?(?:deep|strict)*equal)|assert_ne!|not\.to(?:Be|Equal)\(|!==?|> 0(?![.\d])"
        r"|(?:assert_called|toHaveBeenCalled|toBeCalled|toThrow|toThrowError)\(\)|\.called\b|\b(?:assert|require)\.Error\(",
    ),
    (
        Strength.PARTIAL,
        r"(?i:almost|allclose|isclose|close_?to|InDelta|InEpsilon|greater|less|at_?least|at_?most|between|regex"
        r"|subset|superset|contain(?!er|sExactly)|includes?\(|starts_?with|ends_?with|has(?:pre|suf)fix"
        r"|\.match(?:es)?\(|\.(?:above|below|within)\()|assertIn\(|toMatch(?:Object)?\(|toHaveProperty|re\.search"
        r"|assert_any_call|assert_called_once\(| in | [<>]=? ",
    ),
    (
        Strength.EXACT,
        r"==| is (?!not)|(?i:equal|assert_?same|assertIs\(|assert_eq|ContainsExactly|ElementsMatch|snapshot)"
        r"|\.(?:toBe|eql?|is|same|strictSame|toHaveLength|toHaveText)\(|(?:Called\w*|called\w*_)(?:With|with|Times)\("
        r"|toThrow\w*\(|cmp\.Diff|\bErrorIs\(|\bLen\(",
    ),
)
_BARE = re.compile(r"assert |assert!?\(|(?:\w+\.)?(?:assert_?True|True|ok|truthy)\(")
_VOCABULARY = words_in(
    "assert assertions self t to be is equal equals eq expect that strict deep not true false require should have"
    " been await if err nil none null ok same const let var in and with pytest def func fn function async void"
    " public test it testing return the a f throws exception"
)
_NUMBER = r"(?<![\w.])-?\d[\d_]*(?:\.\d*)?(?:e[-+]?\d+)?|(?<![\w.)\]])\.\d+"
_LITERAL = rf"(?:[Tt]rue|{_NUMBER}|\"\")"
_VACUOUS = re.compile(
    rf"(?:assert |assert!?\(|(?:\w+\.)?(?:assertTrue|ok|True)\((?:t, )?)(?!0){_LITERAL}(?:\)|,|;|$)"
    r"|.*(?: or|\|\|) (?:[Tt]rue|1)\b(?! [=<>!])|.*(?:len\(.*\)|\.length|\.size\(\)|\.len\(\)) >= 0(?![.\d])"
    r"|.*length\)\.toBeGreaterThanOrEqual\(0\)|expect\((?:true|1)\)\.toBe(?:Truthy)?\b|if (?:false\b|.*&& false\b)"
    r"|assert \([^()]*, \"\"\)$"
)
_SELF_COMPARISON = re.compile(
    r"assert (.+) == \1(?:,|$)|(?:\w+\.)?(?:assert_eq!|\w*[eE]quals?)\((?:t, )?(.+), \2\);?$"
    r"|expect\((.+)\)\.to(?:Be|Equal|StrictEqual)\(\3\)"
)
_LOOSER_WHEN_HIGHER = re.compile(
    r"(?i)(?:\b(?:[ar]?tol|rel|abs|delta|eps|epsilon|\w*tolerance|\w+_tol|max_relative|margin|max_?diff\w*"
    r"|threshold) ?[=:] ?|(?:<=?|less\w*\(|below\(|at_?most\(|within\(|offset\() ?(?:[\w.]+ [*+] )?"
    r"|(?:less\w*|InDelta|InEpsilon|\.closeTo|approximately|approx)\(.*, |assert(?:Array)?Equals\(.*,.*, )$"
)
_LOOSER_WHEN_LOWER = re.compile(
    r"(?i)(?:\b(?:places|decimal|significant|digits|precision) ?[=:] ?|(?:>=?|greater\w*\(|above\(|at_?least\() ?"
    r"|(?:greater\w*|toBeCloseTo)\(.*, |almost_?equal\(.*,.*, )$"
)
_TOLERANCE = re.compile(r"\b([ar]tol|rel|abs|delta|places|decimal)=([\d.e+-]+)")
_USUAL_TOLERANCE = {
    "rtol": 1e-7,
    "atol": 1e-8,
    "rel": 1e-6,
    "abs": 1e-12,
    "delta": 1e-7,
    "places": 7,
    "decimal": 6,
}
_ANY_ERROR = re.compile(r"(?i:raises\w*|throw\w*)\((Base)?(Exception|Throwable|Error)\b")
_NAMES_AN_ERROR = re.compile(
    r"match=|RaisesRegex|RaisesMessage|toThrow\w*\([^)]|ErrorContains|EqualError|ErrorIs"
)
_EXPECTS_AN_ERROR = re.compile(r"(?i)raises\(|warns\(|toThrow\w*\(|\.Error\(")
_OPPOSITES = {"!=": "==", "==": "!=", "<": ">=", ">": "<=", "<=": ">", ">=": "<", "&&": "||", "||": "&&"}


def is_assertion(statement: Statement) -> bool:
    """In Go, the `if` before `t.Fatal` is the assertion, and the call only its message."""
    code = statement.code
    if statement.language is Language.GO:
        if re.match(r"(\} else )?if ", code):
            return any(each.parent is statement and _GO_FAILS.match(each.code) for each in statement.body())
        if _GO_FAILS.match(code):
            return not (statement.parent and re.match(r"(\} else )?if ", statement.parent.code))
    if statement.language is Language.RUST:
        code = code.replace(".expect(", "")
    return bool(_ASSERTS.search(code)) and not _IMPORTS.match(code)


@dataclass(eq=False)
class Assertion:
    statement: Statement

    @cached_property
    def claim(self) -> str:
        """What must hold, without strings or a message."""
        code = self.statement.code[:2000]
        if self.statement.language is Language.GO and re.match(r"(\} else )?if ", code):
            return re.sub(r"[!=<>]=|[<>]|&&|\|\|", lambda sign: _OPPOSITES[sign[0]], code)
        return re.sub(r' for [\w, ()]+ in |, f?""(\.format\(.*| % .*)$', " ", code)

    @cached_property
    def words(self) -> frozenset[str]:
        return telling(self.statement.words)

    @cached_property
    def strength(self) -> Strength | None:
        found = next((strength for strength, pattern in _STRENGTHS if re.search(pattern, self.claim)), None)
        return found or (Strength.EXISTS if _BARE.match(self.claim) else None)

    @cached_property
    def is_vacuous(self) -> bool:
        return bool(_VACUOUS.match(self.statement.code[:500]))

    @cached_property
    def compares_with_itself(self) -> bool:
        return bool(_SELF_COMPARISON.match(self.statement.text[:300]))


def telling(words: frozenset[str]) -> frozenset[str]:
    """Without the words that any test has."""
    return words - _VOCABULARY


def how_loosened(old: Assertion, new: Assertion) -> str | None:
    return next((how for how, applies in _LOOSENINGS if applies(old, new)), None)


def widens_a_number(old: str, new: str, *, named_only: bool = False) -> bool:
    """Whether a bound or tolerance moved outwards, in two texts that are otherwise alike."""
    was = dict(_numbers(old))
    for before, number in _numbers(new):
        if before in was and not (named_only and not re.search(r"\w ?[=:] ?$", before)):
            if number > was[before] and _LOOSER_WHEN_HIGHER.search(before):
                return True
            if number < was[before] and _LOOSER_WHEN_LOWER.search(before):
                return True
    return False


def _numbers(code: str) -> Iterator[tuple[str, float]]:
    """Each number with what leads up to it: its name if it has one, else all the code before."""
    code = code[:600]
    for number in re.finditer(_NUMBER, code):
        before = re.sub(_NUMBER, "0", code[: number.start()])
        named = re.search(r"\w+ ?[=:] ?$", before)
        yield named[0] if named else before, float(number[0].replace("_", ""))


def _gains(pattern: str | re.Pattern[str], old: Assertion, new: Assertion) -> bool:
    return len(re.findall(pattern, new.claim)) > len(re.findall(pattern, old.claim))


def _is_weaker(old: Assertion, new: Assertion) -> bool:
    if not (old.strength and new.strength and new.strength < old.strength):
        return False
    if re.search(r"toBe(Truthy|Falsy|Defined)", new.claim):
        return True
    # `x == True` to `x`, and `len(x) == 0` to `not x`, are matters of style.
    if re.search(r"(==|is|[,(]) ?([Tt]rue|[Ff]alse)\b", old.claim) or (
        re.search(r"assert not |\(!|is_?[eE]mpty", new.claim)
        and re.search(r"(==|,|\() ?(0|\[\]|\{\}|\"\"|None)", old.claim)
    ):
        return False
    # `a == b` to `same(a, b)` drops nothing.
    is_bare = not any(re.search(pattern, new.claim) for _, pattern in _STRENGTHS)
    return not is_bare or new.words < old.words


def _adds_a_tolerance(old: Assertion, new: Assertion) -> bool:
    return any(
        f"{name}=" not in old.claim and widens_a_number(f"{name}={_USUAL_TOLERANCE[name]}", f"{name}={value}")
        for name, value in _TOLERANCE.findall(new.claim)
        if re.sub(r"\(.*", "", old.claim) == re.sub(r"\(.*", "", new.claim)
    )


def _accepts_more_values(old: Assertion, new: Assertion) -> bool:
    choices = (
        r"(?: in |assertIn\([^,]*, |raises\(|[oO]neOf\()[(\[{](.*?)[)\]}]|expect\(\[(.*?)\]\)\.toContain"
    )
    was, now = (re.search(choices, each.claim) for each in (old, new))
    if now and not was:
        return "raises((" in new.claim and "raises(" in old.claim
    return bool(was and now and now[0].count(",") > was[0].count(",") and old.words <= new.words)


def _accepts_any_error(old: Assertion, new: Assertion) -> bool:
    if not _EXPECTS_AN_ERROR.search(new.claim) or " as " in new.claim:
        return False
    return _gains(_ANY_ERROR, old, new) or _gains(_NAMES_AN_ERROR, new, old)


_LOOSENINGS: tuple[tuple[str, Callable[[Assertion, Assertion], bool]], ...] = (
    (
        "can no longer fail",
        lambda old, new: (
            (new.is_vacuous and not old.is_vacuous)
            or (new.compares_with_itself and not old.compares_with_itself)
        ),
    ),
    ("a wider bound or tolerance", lambda old, new: widens_a_number(old.claim, new.claim)),
    ("a wider bound or tolerance", _adds_a_tolerance),
    ("a less exact comparison", _is_weaker),
    (
        "a less exact comparison",
        lambda old, new: (
            old.words >= new.words
            and _gains(r"toStrictEqual|assert\.(deepS|s)trictEqual", new, old)
            and _gains(r"toEqual|assert\.(deepE|e)qual", old, new)
        ),
    ),
    ("accepts anything in one place", lambda old, new: _gains(r"expect\.any|\bANY\b|\.Anything\b", old, new)),
    ("accepts another outcome", lambda old, new: _gains(r" or |\|\|", old, new)),
    ("accepts another outcome", _accepts_more_values),
    (
        "drops a condition",
        lambda old, new: _gains(r" and |&&", new, old) and new.words < old.words,
    ),
    ("accepts other errors", _accepts_any_error),
)
