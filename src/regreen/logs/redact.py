"""Removes secrets from text. Shape or context marks a secret, never entropy: SHAs and checksums survive."""

import re
from functools import cache
from typing import Any

from regreen.logs.matching import LineFinder, PatternSet, compile_linear

MARKER = b"[REDACTED]"

_ISSUED_TOKENS = (
    r"\bgh[pousr]_[A-Za-z0-9][\w.-]{19,}|gh[pousr]_[A-Za-z0-9]{36,}",
    r"github_pat_\w{20,}",
    r"gl(?:pat|rt|dt|cbt|ptt|ft|oas|soat|imt|agent)-[\w.-]{20,}",
    r"x(?:ox[abeprs]|app)-\d[\w-]{10,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"AIza[\w-]{30,}",
    r"ya29\.[\w.-]{20,}",
    r"\bsk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{32,})",
    r"\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    r"\b(?:npm|hf|whsec|bkua|bkct|sq[pua]|shpat|dop_v1|pscale_tkn|lin_api)_[A-Za-z0-9]{30,}",
    r"(?:pypi-AgE|dckr_pat_|CCIPAT_|sntry[su]_|GOCSPX-|AGE-SECRET-KEY-|\bhv[sb]\.)[\w+/=-]{20,}",
    r"\boy2[a-z0-9A-Z]{40,}|bot\d{8,10}:[\w-]{30,}",
    r"\bSG\.[\w-]{16,}\.[\w-]{16,}",
    r"eyJ[\w-]{8,}\.[\w-]{3,}\.[\w.-]*",
)
_NAME = (
    r"(?i:pass(?:word|wd|phrase)|secret|token|credentials?|[_;-]pwd|[_-](?:pass|auth)|\.login|secret_key_base"
    r"|(?:api|access|secret|private|signing|encryption|licen[cs]e|account|master|deploy|app|ssh)[_-]?key)"
)
_UPPER_NAME = (
    r"(?:PASS(?:WORD|WD|PHRASE)|SECRET|TOKEN|CREDENTIALS?|_PWD|_PASS|(?:API|ACCESS|SECRET|PRIVATE)_?KEY)"
)
# A value that starts with one of * $ [ < { is a mask, a variable or a placeholder.
_VALUE = r"""[^\s"'*$\[<{(=:,;&\\][^\s"',;&\\]"""

_WORD = r"""[^\s"',;&\\<]"""

# The one group of each pattern is the secret.
_SECRETS = (
    f"({'|'.join(_ISSUED_TOKENS)})",
    r"""://[^\s/:@"']*:([^\s/*$\["'][^\s/"']*)@""",
    r"://([\w.-]{20,})(?::|:x-oauth-basic)?@",
    r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{16,})",
    r"discord(?:app)?\.com/api/webhooks/([\w/-]{16,})",
    r"""(?i:authorization)\\?["']?[:=] *\\?["']?(?i:bearer|basic|token|digest) +([\w.~+/=-]{6,})""",
    r"""(?i:authorization)["']?: *["']?([\w.~+/=-]{20,})""",
    r"\bBearer ([\w.~+/=-]{20,})",
    r"(?:^|[<> -])(?i:cookie): ([\w.-]+=.+)",
    rf"[?&](?i:sig|signature|x-(?:amz|goog)-signature|key|code)=({_VALUE}{{15,}})",
    rf"{_NAME}=({_VALUE}{{3,}})",
    rf"""{_NAME}\\?["']? ?(?:=|:|=>) ?\\?"([^"*$\[<{{ \\][^"\\]{{3,}})""",
    rf"""{_NAME}["']? ?(?:=|:|=>) ?'([^'*$\[<{{ ][^']{{3,}})""",
    rf"(?:{_UPPER_NAME}|(?:^|[_-]|  )password)(?:: +| = )({_VALUE}{{3,}})(?: *$|[,;])",
    rf"{_NAME}(?:: +| = )([\w+/=.~-]{{16,}})(?:$|[\s,;\"'])",
    rf"(?:--?(?:password|passphrase|storepass|keypass|token|(?:api|access|auth)-(?:key|token)|client-secret) "
    rf"|aws_secret_access_key |-pass(?:in|out) pass:|<password>|\"auth\": ?\""
    rf"|\bcargo login )(\w{_WORD}{{3,}})",
    rf"(?: login|sshpass|-keychain|redis-cli|signtool) .*?(?:-p|-a|/p|password) (\w{_WORD}{{3,}})",
    rf"\bmysql .*?-p(\w{_WORD}{{3,}})",
    r"(?:jdbc:oracle:\w+:\w+/|\w:)([^\s:@/]+)@(?:tcp\(|\w+:1521)",
    r"""\becho ["']?([\w.+/=-]{8,})["']? \| [\w -]+--password-stdin""",
    r"""\bcurl .*(?:-u|--user) ["']?[^\s:]+:([^\s"'*$][^\s"']+)""",
    r"-----BEGIN [A-Z0-9 ]+-----(.*?[A-Za-z0-9+/]{16}.*?)(?:-----END|$)",
)
_NOT_SECRET = re.compile(
    rb"(?i:true|false|none|null|undefined|write|read|required|optional|string|option|flag|argument|\[REDACTED\].*)\)?"
    rb"|[A-Z][A-Za-z]+(?:Credentials|Token|Key|Secret)|[A-Za-z_][\w.]*\(.*|(?:self|os|process|secrets|settings|config|env)\.[\w.\[]+\)?"
)
# Whatever a tool puts before each line, a PEM body line ends in base64 that is long or stands alone.
_PEM_BODY = (
    r"""(?:([A-Za-z0-9+/]{16,}={0,2}|[A-Za-z0-9+/]+={1,2})|(?:^|[|:\d] ) *([A-Za-z0-9+/]+))[\\n"', +]*$"""
)
_PEM_HEADER = re.compile(rb"(?:Proc-Type|DEK-Info|Version|Comment): ")
_SHORTEST_BODY_TEXT = 12


class Redactor:
    """Redacts one stream, a run of whole lines at a time: a PEM block may span two runs."""

    def __init__(self) -> None:
        self._in_pem = False

    def can_skip(self, text: bytes) -> bool:
        """True outside PEM blocks, where `redact_lines` does as well on any of the lines, at any time."""
        return not self._in_pem and b"-----BEGIN" not in text

    def redact(self, text: bytes) -> bytes:
        pieces: list[bytes] = []
        done = self._redact_pem_body(text, 0, pieces)
        for start, end in _candidates().spans(text):
            line = text[start:end]
            if start >= done:
                pieces += (text[done:start], _redact_line(line))
                self._in_pem = line.rfind(b"-----BEGIN ") > line.rfind(b"-----END ")
                pieces.append(b"\n")
                done = self._redact_pem_body(text, end + 1, pieces)
        return b"".join([*pieces, text[done:]]) if pieces else text

    def _redact_pem_body(self, text: bytes, position: int, pieces: list[bytes]) -> int:
        while self._in_pem and position < len(text):
            end = text.index(b"\n", position)
            line = text[position:end]
            if b"-----END " in line:
                pieces += (_redact_line(_LAST_PEM_LINE.sub(MARKER, line[:200]) + line[200:]), b"\n")
                self._in_pem = False
            elif body := _compiled(_PEM_BODY).search(line):
                pieces += (_redact_line(line[: body.start(body.lastindex)]), MARKER, b"\n")
            elif len(line) < _SHORTEST_BODY_TEXT or _PEM_HEADER.search(line):
                pieces += (_redact_line(line), b"\n")
            else:
                self._in_pem = False
                break
            position = end + 1
        return position


_LAST_PEM_LINE = re.compile(rb"[A-Za-z0-9+/=]+(?=-----END )")


def redact(text: str) -> str:
    """Replace each secret with a marker. The number of lines stays the same."""
    return redact_lines(text.encode(errors="replace") + b"\n")[:-1].decode(errors="replace")


def redact_lines(text: bytes) -> bytes:
    """The same for whole lines, each ending in a newline."""
    return Redactor().redact(text) if may_hold_secret(text) else text


def may_hold_secret(text: bytes) -> bool:
    return _candidates().finds(text)


def _redact_line(line: bytes) -> bytes:
    for index in sorted(_which().matches(line)):
        line = _compiled(_SECRETS[index]).sub(_mask, line)
    return line


def _mask(match: Any) -> bytes:
    whole: bytes = match.group()
    if _NOT_SECRET.fullmatch(match.group(1)):
        return whole
    offset = match.start()
    return whole[: match.start(1) - offset] + MARKER + whole[match.end(1) - offset :]


_compiled = cache(compile_linear)


@cache
def _candidates() -> LineFinder:
    # Each `.*` would double the automaton's states, so those patterns are found by what comes before it.
    return LineFinder("|".join(pattern.partition(".*")[0].removesuffix("(") for pattern in _SECRETS))


@cache
def _which() -> PatternSet:
    return PatternSet(_SECRETS)
