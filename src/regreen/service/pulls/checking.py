"""The check run: the comment's words, with annotations and buttons. No I/O."""

from collections.abc import Iterator
from dataclasses import replace

from regreen.explain.job import safe
from regreen.providers.reviews import Button, Check
from regreen.records.failures import VerdictKind
from regreen.records.history import Annotation
from regreen.service.pulls.story import CURABLE, Finding, Progress, Story
from regreen.service.pulls.wording import render, title

NAME = "regreen"
_FIX = Button("fix", "Fix", "Try a fix, and prove it in a sandbox")
_RERUN = Button("rerun", "Re-run", "Run the failed jobs again")
_VOTES = (Button("right", "Right", "The verdict is right"), Button("wrong", "Wrong", "The verdict is wrong"))
_MOST_ANNOTATIONS = 10


def check_for(story: Story) -> Check:
    """Never a failure: the jobs themselves decide a merge."""
    summary = render(replace(story, takes_commands=False))
    if not story.is_red:
        return Check(
            NAME, "success" if story.progress is Progress.GREEN else "neutral", title(story), summary
        )
    notes = {(each.file, each.line): each for finding in story.ranked for each in _annotations(finding)}
    buttons = (*_remedy(story.ranked[0]), *_VOTES) if story.takes_commands else ()
    return Check(NAME, "neutral", title(story), summary, tuple(notes.values())[:_MOST_ANNOTATIONS], buttons)


def _remedy(finding: Finding) -> tuple[Button, ...]:
    if finding.job is None or finding.repaired or finding.is_repeating:
        return ()
    return (_RERUN if finding.verdict.kind in CURABLE else _FIX,)


def _annotations(finding: Finding) -> Iterator[Annotation]:
    """None for an excused failure: its lines are not the author's to mend, and annotations stay for good."""
    diagnosis, verdict = finding.diagnosis, finding.verdict
    verdicts = dict(zip(diagnosis.failures, verdict.of_failures, strict=False))
    changed = finding.job.changed_files if finding.job else ()
    for failure in diagnosis.failures:
        kind = verdicts.get(failure, verdict).kind
        if failure.file and failure.line and not kind.excuses and (path := _path(failure.file, changed)):
            level = "failure" if kind is VerdictKind.OWN_CHANGE else "warning"
            what = safe(failure.test or f"{diagnosis.name}: {failure.category}")
            yield Annotation(safe(failure.message) or what, level, what, path, failure.line)


def _path(file: str, changed: tuple[str, ...]) -> str | None:
    """A tool names a file from where it ran, which may be above or below the repository's root."""
    alike = [each for each in changed if f"/{each}".endswith(f"/{file}") or file.endswith(f"/{each}")]
    if len(alike) == 1 and file not in changed:
        return alike[0]
    return None if file.startswith(("/", "..", "~")) or ":" in file else file
