"""A repair's investigation, which holds its trace and its kill switch whether or not a model takes part."""

from regreen.agent.investigation import begin
from regreen.agent.steps import PlainSteps
from regreen.agentfiles.finding import built_in
from regreen.records.investigations import Ending, Outcome, Trigger
from regreen.repair.offering.bench import Bench
from regreen.repair.offering.record import Case, Ended, Repair, Status
from regreen.state.investigations import Investigations


def open_trace(bench: Bench, repair: Repair, case: Case) -> None:
    job, agent = case.job, bench.agent_for(repair, case)
    trigger = Trigger("fix", f"job:{bench.repository.path}/{job.job_id}", job.url, job.run_id)
    Investigations(bench.state).open(
        f"fix/{repair.id}", trigger, agent.name, [bench.repository], id=repair.id
    )


def check_switch(bench: Bench, repair: Repair) -> None:
    if Investigations(bench.state).must_stop(repair.id):
        raise Ended(Status.STOPPED, "It was stopped by `regreen stop`.")


def note(bench: Bench, repair: Repair) -> None:
    """Where it stands now. An ending closes the investigation."""
    investigation = begin(
        bench.state, PlainSteps(), repair.id, repair.last.agent if repair.attempts else built_in()
    )
    name = f"attempt-{len(repair.attempts)}"
    if repair.attempts and (result := repair.last.result):
        case = repair.last.case
        facts = result.model_dump(
            mode="json", include={"outcome", "summary", "patch", "fixed_by", "unhonoured", "proof"}
        )
        investigation.note(
            f"{name}/result", {"result": {"run_id": case.job.run_id, "tested": case.tested, **facts}}
        )
    if not repair.status.is_busy:
        investigation.note(
            f"{name}/{repair.status}-{repair.restarts}", {"summary": repair.summary, "url": repair.url}
        )
    if repair.status.has_ended:
        investigation.close(
            Ending(Outcome.STOPPED if repair.status is Status.STOPPED else Outcome.CONCLUDED, repair.summary)
        )
