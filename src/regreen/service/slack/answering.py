"""Answers what is asked in a mention or in a thread of ours, from that channel's repositories alone."""

import re
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from regreen.errors import RegreenError
from regreen.insights.memory import search
from regreen.models import choose, configured
from regreen.records.history import Repository
from regreen.records.insights import Insight
from regreen.records.tasks import Task
from regreen.service.context import Service
from regreen.service.slack import wording
from regreen.service.slack.announcing import insight_of, known_repositories
from regreen.service.slack.mrkdwn import Message, line
from regreen.service.slack.posting import Channel
from regreen.service.slack.routes import read_routes
from regreen.state.insights import Insights
from regreen.state.investigations import Investigations
from regreen.state.slack import Fate, Said

if TYPE_CHECKING:
    from regreen.agent.reporting import Report

_LISTED = 3
_REMEMBERED = 12
_LONGEST_TURN = 1500
_NO_MODEL = "No model is set up, so this comes from the insights on record."


def answer(service: Service, task: Task) -> None:
    channel, data = Channel(service, task.data["channel"]), task.data
    key, thread = f"answer/{data['ts']}", data["thread"]
    if channel.recall(key):
        return
    visible = read_routes(service.settings).visible(channel.id, known_repositories(service))
    if not visible:
        if data["is_question"]:
            channel.say(key, wording.unrouted(channel.id), thread=thread)
        return
    heard = Said(
        channel.id, f"heard/{data['ts']}", None, thread, status=Fate.HEARD, ts=data["ts"], at=time.time()
    )
    question = Question(channel, channel.recall(heard.key) or replace(heard, words=data["text"]), visible)
    if len(question.repositories) == 1:
        channel = replace(channel, repository=question.repositories[0])
        question.heard = replace(question.heard, repository_id=question.repositories[0].id)
    channel.transcript.save(question.heard)
    if data["is_question"]:
        message, investigation = question.reply(data["member"])
        channel.say(key, message, thread=thread, investigation=investigation)


@dataclass
class Question:
    channel: Channel
    heard: Said
    visible: Sequence[Repository]

    @cached_property
    def earlier(self) -> list[Said]:
        """The thread so far."""
        find = partial(self.channel.transcript.find, channel=self.channel.id)
        rows = {each.key: each for each in (*find(ts=self.heard.thread), *find(thread=self.heard.thread))}
        return [each for each in rows.values() if each.key != self.heard.key and each.at <= self.heard.at]

    @cached_property
    def insight(self) -> Insight | None:
        """What the thread is about, if the channel may still see it."""
        found = insight_of(self.channel.service, self.earlier[0]) if self.earlier else None
        return found if found and found.repository in self.visible else None

    @cached_property
    def repositories(self) -> list[Repository]:
        """Those that the question or its thread names, or else all of the channel's."""
        named = {each.rstrip(".") for each in re.findall(r"[\w./-]+", self.heard.words.lower())}
        about = self.earlier[0].repository_id if self.earlier and not self.earlier[0].thread else None
        return [each for each in self.visible if each.path.lower() in named or each.id == about] or [
            *self.visible
        ]

    def reply(self, member: str) -> tuple[Message, str]:
        """With the id of the investigation that it comes from, if any."""
        if not (self.heard.words and configured()):
            return self._from_insights("" if configured() else _NO_MODEL), ""
        report = self._paid_for() or self._investigate(member)
        if isinstance(report, str) or not report.answer:
            why = report if isinstance(report, str) else report.ending.reason
            return self._from_insights(
                f"The model gave no answer, so this comes from the insights. {line(why)}"
            ), ""
        return wording.answer(report), report.summary.id

    def _from_insights(self, footer: str) -> Message:
        state = self.channel.service.state
        if self.insight:
            return wording.listing("This is how it stands.", [self.insight], footer)
        # A repository's name has chosen where to look, and would match nothing there.
        names = {each.path.lower() for each in self.repositories}
        words = " ".join(each for each in self.heard.words.split() if each.lower().strip("?.,:") not in names)
        if words and (found := search(state, self.repositories, words, _LISTED)):
            return wording.listing("These come closest.", found, footer)
        due = Insights(state).list(self.repositories)
        lead = (
            f"Of {len(due)} open problems, these cost most."
            if len(due) > _LISTED
            else "This is what is open."
        )
        return wording.listing(lead if due else "I know of no open problem.", due[:_LISTED], footer)

    def _paid_for(self) -> "Report | None":
        """An answer that could not be posted is not bought twice."""
        from regreen.agent.reporting import report_on

        id = self.heard.investigation
        return report_on(self.channel.service.state, id) if self._ending(id) is not None else None

    def _ending(self, id: str) -> str | None:
        """What a finished investigation said, unless it saw more than this channel now may."""
        store = Investigations(self.channel.service.state)
        seen = store.repositories(id) if id else []
        if seen and all(each in self.visible for each in seen) and (ending := store.get(id).ending):
            return str((ending.conclusion or {}).get("cause", ""))
        return None

    def _thread(self) -> str:
        turns = [
            f"Someone: {each.words}" if each.status == Fate.HEARD else f"You: {said}"
            for each in self.earlier[-_REMEMBERED:]
            if (said := each.words or self._ending(each.investigation))
        ]
        if found := self.insight:
            turns.insert(
                0, f"You reported insight {found.id} of {found.repository.path}: {found.problem.title}"
            )
        return "\n".join(each[:_LONGEST_TURN] for each in turns)

    def _investigate(self, member: str) -> "Report | str":
        """Or why no model can be asked."""
        from regreen.agent.subjects import Subject
        from regreen.agent.tools.scope import Scope
        from regreen.agentfiles.finding import CURSOR, HostFiles, Occasion, agents_for, built_in
        from regreen.workflows.investigating import Desk, Listener

        service, (first, *others) = self.channel.service, self.repositories

        def begun(id: str, is_resumed: bool) -> None:
            self.channel.transcript.save(replace(self.heard, investigation=id))
            if not self.heard.investigation:
                is_reply = self.heard.thread != self.heard.ts
                self.channel.whisper(member, "Looking into it…", self.heard.thread * is_reply)

        with ExitStack() as stack:
            agent, code = built_in(), None
            if not others and service.serving.get(first):
                with suppress(RegreenError):  # History alone answers most questions.
                    code = stack.enter_context(service.project(first, own_token=True)).host
            if code:
                remember = partial(service.state.update_cursor, first, CURSOR)
                agent = agents_for(HostFiles(code), Occasion(event="mention"), remember).first
            try:
                choose(agent.models)
            except RegreenError as error:
                return str(error)
            scope = Scope(
                agent=agent,
                repositories=(first, *others),
                history=service.history,
                state=service.state,
                code=code,
            )
            desk = Desk(service.settings, service.state, "ask", time.time(), listener=Listener(begun=begun))
            subject = Subject(agent=agent, question=self.heard.words, thread=self._thread())
            return desk.answer(self.heard.words, subject, scope)
