"""How `fix` and `verify` show their results."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from regreen.cli.output import console, plain
from regreen.records.models import from_dollars, show_money

if TYPE_CHECKING:
    from regreen.repair.results import Proof, Result

_EXIT_CODES = {"fixed": 0, "already_passes": 0, "setup_failed": 2, "missing_command": 2, "no_sandbox": 2}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def exit_code(result: "Result") -> int:
    return _EXIT_CODES.get(result.outcome, 1)


def result_record(result: "Result") -> dict[str, Any]:
    proof = result.proof
    record = {
        "outcome": result.outcome,
        "patch": result.patch or None,
        "summary": result.summary,
        "cause": result.cause or None,
        "files": result.files,
        "fixed_by": result.fixed_by,
        "proof": proof and proof_record(proof),
        "unhonoured": result.unhonoured,
        "offer_quarantine": result.offer_quarantine,
    }
    asked = {"id": result.investigation, "outcome": result.outcome, "cost_usd": result.cost_usd}
    return record | ({"investigation": asked} if result.investigation else {})


def proof_record(proof: "Proof") -> dict[str, Any]:
    record = {"ok": proof.ok, "weakenings": [each.model_dump() for each in proof.objections]}
    runs = proof.model_dump(include={each: {"runs", "failures", "tests"} for each in ("before", "after")})
    return record | (runs | {"problems": proof.problems} if proof.check or proof.problems else {})


def show_progress(message: str) -> None:
    if sys.stderr.isatty():
        console(sys.stderr).print(plain(f"{message}…", "dim"))


def print_result(result: "Result") -> None:
    """Standard output gets only the patch, so that it can go straight to `git apply`."""
    print_patch(result.patch)
    code = exit_code(result)
    screen = console(sys.stderr)
    if result.patch and sys.stdout.isatty():
        screen.print()
    first, *rest = result.summary.split("\n")
    mark, style = [("✓", "bold green"), ("✗", "bold red"), ("error:", "bold red")][code]
    screen.print(Text.assemble((f"{mark} ", style), plain(first, "bold")), *map(plain, rest), sep="\n")
    if result.cause:
        _points(screen, [f"Cause: {result.cause}"])
    if result.proof:
        print_proof(screen, result.proof, told=result.summary)
    _points(screen, result.unhonoured, "!")
    if result.offer_quarantine:
        _points(
            screen,
            ["No fix is proved for this flaky test. `regreen quarantine` can set it aside for a time."],
        )
    if result.investigation:
        cost = show_money(from_dollars(result.cost_usd))
        _points(screen, [f"Cost {cost}. See `regreen trace {result.investigation}`."])


def print_proof(screen: Console, proof: "Proof", told: str = "") -> None:
    for each in proof.objections:
        place = plain(f"{each.path}:{each.line}", "bold")
        screen.print(
            Text.assemble("  ", place, (f" {each.kind.replace('_', ' ')}: ", "red"), plain(each.reason))
        )
    _points(screen, proof.statements() if proof.ok else [each for each in proof.problems if each != told])


def print_patch(patch: str) -> None:
    if not sys.stdout.isatty():
        sys.stdout.flush()
        sys.stdout.buffer.write(patch.encode())
        sys.stdout.flush()
        return
    from regreen.logs.redact import redact

    for line in redact(patch).split("\n")[:-1]:
        console().print(plain(line.removesuffix("\r"), _DIFF_STYLES.get(line[:1], "")), soft_wrap=True)


def _points(screen: Console, sentences: Iterable[str], mark: str = "·") -> None:
    for each in sentences:
        screen.print(Text.assemble((f"  {mark} ", "dim"), plain(each)))
