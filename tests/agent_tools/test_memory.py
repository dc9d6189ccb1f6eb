from dataclasses import replace

import pytest

from regreen.agent import briefing
from regreen.agent.guards.marking import blocks
from regreen.agentfiles.form import Agent, Permissions
from regreen.insights.marks import mark_of
from regreen.records.insights import Change, Hit, Kind, Problem, Spell
from regreen.settings import Settings
from regreen.state import open_state
from regreen.state.insight_rows import Entry, save
from regreen.state.insights import Insights
from tests.agent_tools.scene import Model, decisions
from tests.history.samples import START, TOKEN


@pytest.fixture
def remembering(scope, tmp_path):
    """The same failure, with a state of its own that knows three problems."""
    hit = Hit(
        "3", "r3", "test", "main", "a" * 40, START, 5, mark=mark_of(scope.job, scope.diagnosis.failures[0])
    )
    mended = Spell(START, START, fix=Change("b" * 40, "Round half up"))
    with open_state(Settings(home=tmp_path)) as state:
        shop, vault = state.register_path("acme/shop"), state.register_path("acme/vault")
        with state.database.writing() as connection:
            for name, repository, title, spell, hits in [
                ("totals", shop, "Totals are off by one", mended, (hit,)),
                ("disk", shop, "The large runner's disk fills", Spell(START), ()),
                ("hidden", vault, "The vault's disk fills", Spell(START), ()),
            ]:
                problem = Problem(Kind.BROKEN_BRANCH, (name,), title, "Rounding.", (spell,), hits=hits)
                save(connection, Entry(name, repository.id, problem))
        yield replace(scope, state=state, agent=Agent(name="keeper", permissions=Permissions(memory=True)))


def test_a_failure_opens_with_how_it_was_fixed_last_time(remembering):
    evidence = blocks(briefing.for_failure(remembering).opening)["evidence"]
    assert "Totals are off by one Last fixed by bbbbbbb (Round half up)." in evidence
    assert "disk" not in evidence


def test_insights_are_searched_and_read_within_the_scope(remembering):
    model = Model(briefing.for_failure(remembering).toolbox)
    found = model("insights", words="disk fills").text
    assert "large runner" in found
    assert "vault" not in found
    assert "job 3, test" in model("insights", id="totals").text
    assert model("insights", id="hidden").is_error
    assert model("add_note", id="hidden", text="Hello").is_error
    assert model("propose_merge", id="disk", other="hidden", reason="Both fill.").is_error


def test_a_note_is_kept_once_redacted_and_under_the_agents_name(remembering):
    model = Model(briefing.for_failure(remembering).toolbox)
    for _ in range(2):
        model("add_note", id="totals", text=f"Seen with {TOKEN}")
    [note] = [each for each in Insights(remembering.state).get("totals").timeline if each.kind == "note"]
    assert (note.text, note.by) == ("Seen with [REDACTED]", "agent keeper")
    assert "Latest note: Seen with" in briefing.for_failure(remembering).opening


def test_a_proposal_merges_nothing(remembering):
    Model(briefing.for_failure(remembering).toolbox)(
        "propose_merge", id="totals", other="disk", reason="Same day."
    )
    disk = Insights(remembering.state).get("disk")
    assert (disk.id, disk.timeline[-1].text) == ("disk", "May share its cause with totals: Same day.")


def test_writing_needs_the_permission(remembering):
    model = Model(briefing.for_failure(replace(remembering, agent=Agent(name="reader"))).toolbox)
    assert not {"add_note", "propose_merge"} & set(model.tools)
    assert decisions(model("add_note", id="totals", text="Hello")) == [("permissions", "refused")]
    assert all(each.kind != "note" for each in Insights(remembering.state).get("totals").timeline)


def test_a_question_opens_with_the_open_insights(remembering):
    opening = briefing.for_question(replace(remembering, job=None, diagnosis=None), "Why?").opening
    assert "The large runner's disk fills" in opening
    assert "Totals" not in opening
