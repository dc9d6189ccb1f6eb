"""Who does what: the small tier reads what our readers could not, and the top tier leads and delegates."""

from dataclasses import replace
from functools import partial

from regreen.agent import briefing, wording
from regreen.agent.answers import Answer, Citation, Claim, Reading
from regreen.agent.guards.marking import marked
from regreen.agent.investigation import Investigation
from regreen.agent.loop import work
from regreen.agent.subjects import Subject
from regreen.agent.tools.scope import Scope
from regreen.records.investigations import Ending


def investigate(investigation: Investigation, subject: Subject, scope: Scope) -> Ending:
    helper = partial(briefing.for_task, scope)
    if subject.question:
        assignment = briefing.for_question(scope, subject.question, thread=subject.thread)
        return work(investigation, "answer", assignment, helper=helper)
    read = work(investigation, "read", briefing.for_reading(scope)) if briefing.needs_reading(scope) else None
    reading = Reading.model_validate(read.conclusion) if read and read.conclusion else None
    lead = briefing.for_failure(scope, reading)
    if subject.corrections:
        said = marked("\n".join(subject.corrections), "feedback")
        lead = replace(lead, opening=f"{lead.opening}\n\n{wording.VOTED_DOWN}\n{said}")
    ending = work(investigation, "triage", lead, helper=helper)
    if reading and reading.supported:
        return replace(ending, findings=(_as_answer(reading).model_dump(mode="json"), *ending.findings))
    return ending


def _as_answer(reading: Reading) -> Answer:
    line = Citation(kind="log", line=reading.line, quote=reading.quote, source=f"log line {reading.line}")
    claim = Claim(text=f"It is a failure of the category {reading.category}.", citations=(line,))
    return Answer(cause=reading.summary, claims=(claim,), supported=True)
