"""From an agent file's hooks, or else a CI system's own definition of a job, to a plan."""

from regreen.agentfiles.form import Hooks
from regreen.repair.plan import Plan, plan_from_commands
from regreen.repair.planning import github
from regreen.repair.planning.failed_job import FailedJob, NoPlan
from regreen.repair.workspace import Workspace

__all__ = ["FailedJob", "NoPlan", "make_plan"]

_READERS = {".github/workflows/": github.plan_job}


def make_plan(workspace: Workspace, hooks: Hooks, job: FailedJob) -> Plan:
    hooked = plan_from_commands(hooks.check or "", hooks.setup)
    if hooks.check:
        return hooked
    reader = next((each for start, each in _READERS.items() if job.definition.startswith(start)), None)
    if not reader:
        raise NoPlan("This job is not defined by a file that regreen can read.")
    return reader(workspace.read, job, hooked.setup or None)
