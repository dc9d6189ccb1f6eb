"""Sends what an agent proposed, as far as its file grants it now. Each write is safe to repeat."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal
from urllib.parse import quote

from regreen.agentfiles.form import Agent
from regreen.providers.errors import Refused
from regreen.providers.markdown import link, subject
from regreen.providers.reviews import Check
from regreen.records.investigations import Summary
from regreen.records.tasks import Task
from regreen.service.agents import wording
from regreen.service.agents.drafting import Drafter, Withheld, may_draft
from regreen.service.agents.errands import Errand, is_wanted
from regreen.service.agents.proposing import Proposal
from regreen.service.pulls.findings import Scene
from regreen.service.pulls.wording import words

log = logging.getLogger("regreen.agents")


@dataclass(frozen=True, slots=True)
class Delivery:
    scene: Scene
    task: Task
    agent: Agent
    errand: Errand
    run: Summary

    @property
    def proposal(self) -> Proposal | None:
        conclusion = self.run.ending and self.run.ending.conclusion
        return Proposal.model_validate(conclusion) if conclusion else None

    def deliver(self) -> bool:
        """Whether its work is done. An output that the host refuses does not hold up the others."""
        outputs, proposal = self.agent.permissions.outputs, self.proposal
        is_current, refusals = is_wanted(self.scene, self.task), []
        news, is_done = "", proposal is not None
        try:
            news = self._draft(proposal) if proposal and "draft" in outputs and is_current else ""
        except (Withheld, Refused) as error:
            facts = {"repo": self.task.where.path, "agent": self.agent.name, "error": str(error)}
            log.warning("an agent's draft was not opened", extra=facts)
            news, is_done = f"Its draft was not opened. {words(str(error))}", False
        senders: dict[str, Callable[[], None]] = {
            "check": self._check,
            "comment": partial(self._comment, news),
            "slack": self._slack,
        }
        for name, send in senders.items():
            # A check belongs to its commit, so it cannot be taken for news of a later one.
            if name in outputs and (is_current or name == "check"):
                try:
                    send()
                except Refused as refusal:
                    refusals.append(refusal)
        if refusals:
            raise refusals[0]
        return is_done

    def _check(self) -> None:
        conclusion, title = self._judged()
        text = self.proposal.comment if self.proposal else ""
        summary = self._message(words(title, 1000), text)
        check = Check(f"regreen / {self.agent.name}", conclusion, subject(title) or conclusion, summary)
        send = partial(self.scene.project.reviews.put_check, self.errand.sha, check)
        self.scene.service.post(self.task.where, "check", self.errand.title, f"{conclusion}: {summary}", send)

    def _judged(self) -> tuple[Literal["success", "neutral", "failure"], str]:
        if not (proposal := self.proposal):
            # A required check that is neutral lets a merge through.
            return "failure" if self.errand.pull else "neutral", self._excuse()
        if proposal.check != "pass":
            return "failure", proposal.cause
        if not proposal.supported:
            return "failure", "It would pass, but none of its evidence holds."
        if self.errand.is_too_large:
            return "failure", "The pull request has more files than the agent can see."
        return "success", proposal.cause

    def _comment(self, news: str) -> None:
        proposal, errand, project = self.proposal, self.errand, self.scene.project
        text = proposal.comment if proposal else ""
        lead = words(proposal.cause if proposal else self._excuse(), 1000)
        if proposal and proposal.check and self._judged()[1] != proposal.cause:
            lead = self._judged()[1]
        body, key = self._message(f"{lead} {news}".strip(), text), f"agent/{quote(self.agent.name, safe='')}"
        is_asked = bool(self.task.data.get("is_asked"))
        is_news = bool(text.strip() or news or is_asked)
        if errand.pull:
            is_reply = self.agent.trigger.event == "mention"
            key = f"agent/{self.run.id}" if is_reply else key.replace("--", "%2D%2D")
            # With no news, what it said of an earlier commit must still go.
            send = partial(project.reviews.put_comment, errand.pull, key, body, create=is_news)
            self.scene.service.post(self.task.where, "comment", errand.title, body, send)
        elif is_news:
            once = partial(project.publisher.comment_once, errand.sha, f"agent/{self.run.id}", body)
            self.scene.service.post(self.task.where, "comment", errand.title, body, once)

    def _slack(self) -> None:
        if self.proposal and (text := self.proposal.slack.strip()):
            from regreen.service.slack.posting import post_for_agent

            service, title = self.scene.service, f"{self.agent.name}: {self.errand.title}"
            key, channel = f"agent/{self.run.id}", self.agent.slack_channel
            post_for_agent(service, self.task.where, key, title, text, channel, self.run.id)

    def _draft(self, proposal: Proposal) -> str:
        """Returns what became of it, in Markdown."""
        if not ((draft := proposal.draft) and may_draft(self.errand)):
            return ""
        body = self._message("nothing has been run on this change but its own CI.", draft.body)
        offer = partial(Drafter(self.scene, self.agent, self.errand).offer, draft, body, self.run)
        pull = self.scene.service.post(self.task.where, "draft", self.errand.title, body, offer)
        return f"It opened {link('a draft', pull.url)}." if pull else ""

    def _excuse(self) -> str:
        return f"It could not finish. {self.run.ending.reason if self.run.ending else ''}".strip()

    def _message(self, lead: str, text: str) -> str:
        return wording.message(self.agent.name, self.errand.sha, lead, text, self.proposal, self.run.id)
