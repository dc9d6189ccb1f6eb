import base64
import hashlib
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regreen.logs import decode, log
from regreen.logs.matching import LineFinder
from regreen.logs.reader import read_logs
from regreen.logs.redact import redact
from tests.support import STAMP, github_log, lines_of, open_log

# Built here, so that no scanner takes this file for a leak.
BODY = base64.b32encode(hashlib.sha512(b"regreen").digest()).decode().title()[:40]
KEY_LINES = [base64.b64encode(hashlib.sha384(bytes([n])).digest()).decode() for n in range(4)] + ["c2hvcnQ="]
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))

SECRETS = [
    *(prefix + "{}" for prefix in ("ghp_", "ghs_123_", "github_pat_", "glpat-", "xoxb-1-", "npm_", "hf_")),
    *(prefix + "{}" for prefix in ("sk-ant-api03-", "sk-proj-", "sk_live_", "AIza", "pypi-AgE", "dckr_pat_")),
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}",
    "https://user:{}@git.example/a.git",
    "https://{}@git.example/a.git",
    "redis://:{}@cache:6379",
    "postgres://app:p@ss{}@db/app",
    "https://hooks.slack.com/services/T0/B0/{}",
    "https://blob.example/log?sv=1&sig={}&sp=r",
    "Authorization: Bearer {}",
    "-H 'authorization: basic {}'",
    '{{"Authorization": "token {}"}}',
    "Cookie: session={}",
    "export AWS_SECRET_ACCESS_KEY={}",
    "DB_PASSWORD: {}",
    "//registry.example/:_authToken={}",
    "Server=db;Password={};Pooling=true",
    '{{"client_secret": "{}"}}',
    "api_key = '{}'",
    "x-api-key: {}",
    "deploy --token {}",
    '-H "PRIVATE-TOKEN: {}"',
    "Server=db;Pwd={};",
    "<password>{}</password>",
    '{{"auth": "{}"}}',
    "mysql -uroot -p{} shop",
    "sshpass -p {} ssh host",
    "root:{}@tcp(db:3306)/shop",
    "echo {} | docker login --password-stdin",
    "docker login -u me -p {}",
    "curl -s -u me:{} https://a.example",
    BEGIN + r"\n{}\n" + END,
]

HARMLESS = [
    "HEAD is now at 4e36509e134aa92dde3c86717ac78816940f2736",
    "Digest: sha256:" + "9fb15726" * 8,
    "integrity sha512-" + "".join(KEY_LINES[:2])[:86] + "==",
    "Cache restored from key: Linux-pip-" + "e3b0c442" * 8,
    "request 550e8400-e29b-41d4-a716-446655440000 failed",
    "SyntaxError: Unexpected token: punc",
    "  token: ***",
    "  id-token: write",
    "  persist-credentials: false",
    "GITHUB_TOKEN=${{ secrets.GITHUB_TOKEN }}",
    "password = get_password(user)",
    "FAILED tests/test_token.py::test_token_expires - assert 1 == 2",
    "git@git.example:shop/shop.git https://git.example:8443/a@b",
    "test first_party_outweighs_all_the_other_sources ... ok",
    "def check(credentials: HTTPBasicCredentials = None):",
    "task-runner-for-the-long-integration-suite",
]


@pytest.mark.parametrize("form", SECRETS)
def test_secrets_are_redacted(form):
    line = redact(f"before {form.format(BODY)}")
    assert BODY[:12] not in line
    assert line.startswith("before ")
    assert "[REDACTED]" in line


def test_aws_key_ids_are_redacted():
    assert redact("id AKIA" + "Q7" * 8 + ".") == "id [REDACTED]."


@pytest.mark.parametrize("line", HARMLESS)
def test_hashes_masks_and_code_survive(line):
    assert redact(line) == line


@pytest.mark.parametrize("prefix", ["", STAMP, "#7 0.123 ", "web-1  | ", "E       ", "+ echo "])
@pytest.mark.parametrize("chunk", [64, 1 << 16])
def test_a_pem_block_is_redacted_line_for_line(prefix, chunk, monkeypatch):
    monkeypatch.setattr(decode, "CHUNK_BYTES", chunk)
    lines = lines_of("".join(f"{prefix}{line}\n" for line in [BEGIN, *KEY_LINES, END, "Error: bad key"]))
    assert all(line.endswith("[REDACTED]") and len(line) < 25 for line in lines[1:6])
    assert lines[7].endswith("Error: bad key")


def test_a_pem_block_that_never_ends_does_not_swallow_the_log():
    lines = lines_of(f"{BEGIN}\n{KEY_LINES[0]}\nError: the key is cut short\nat {'4e36509e' * 5}\n")
    assert lines[1:] == ["[REDACTED]", "Error: the key is cut short", f"at {'4e36509e' * 5}"]


def test_a_secret_split_by_colour_codes_is_still_found():
    assert lines_of(f"token ghp_\x1b[1m{BODY}\x1b[0m\n") == ["token [REDACTED]"]


def everything_in(read):
    numbers = range(1, read.last_line + 1)
    return (
        [read.line(number) for number in numbers],
        list(read.texts(numbers[3:-3])),
        [block.text for block in read.blocks()],
        list(read.search(LineFinder("."), numbers)),
        read.layout,
    )


@pytest.mark.parametrize("chunk", [64, 1000, 1 << 16])
@pytest.mark.parametrize("pem", [[], [BEGIN, *KEY_LINES, END]])
def test_a_log_redacted_on_demand_gives_out_the_same_text_and_steps(chunk, pem, monkeypatch):
    monkeypatch.setattr(decode, "CHUNK_BYTES", chunk)
    secrets = [form.format(BODY) for form in SECRETS if BEGIN not in form]
    # A secret across the point where a step's name is cut must go whole.
    scripts = [*secrets, f"{'x' * 270} https://user:{BODY}@git.example"]
    text = github_log(*((script, "\n".join([script, *pem]), 1) for script in scripts))
    with open_log(text) as eager:
        expected = everything_in(eager)
    found = [everything_in(lazy) for lazy in read_logs(io.BytesIO(text.encode()), "job")]
    assert found == [expected]
    assert BODY[:8] not in repr(found)


def test_no_secret_reaches_the_disk(monkeypatch, tmp_path):
    monkeypatch.setattr(log, "_IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(log, "TemporaryFile", lambda **_: (tmp_path / "spill").open("w+b"))
    list(read_logs(io.BytesIO(f"token ghp_{BODY}\n".encode()), "job"))
    assert (tmp_path / "spill").read_text() == "token [REDACTED]\n"


WORDS = st.text("ab1 \n:=/\"'é-", max_size=30)
RANDOM = st.text("ABCDEFGHJKabcdefghjk0123456789", min_size=36, max_size=60)


@given(WORDS, st.sampled_from(SECRETS), RANDOM, WORDS)
def test_a_secret_goes_whatever_surrounds_it(before, form, secret, after):
    text = f"{before} {form.format(secret)}\n{after}"
    cleaned = redact(text)
    assert secret not in cleaned
    assert cleaned.count("\n") == text.count("\n")
    assert redact(cleaned) == cleaned


@given(WORDS, st.binary(min_size=1), WORDS)
def test_a_checksum_survives_whatever_surrounds_it(before, data, after):
    digest = hashlib.sha256(data).hexdigest()
    assert digest in redact(f"{before} {digest} {after}")
