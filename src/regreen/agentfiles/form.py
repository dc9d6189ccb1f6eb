"""What an agent file may say."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from regreen.records.failures import Category
from regreen.records.models import Tier

Autonomy = Literal["comment", "draft", "push"]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Trigger(_Part):
    event: Literal["ci_failure", "pull_request", "mention", "schedule"] = "ci_failure"
    branches: tuple[str, ...] = ()
    workflows: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    categories: tuple[Category, ...] = ()


class Budget(_Part):
    session: float = 1
    day: float = 10
    week: float = 40


class Permissions(_Part):
    memory: bool = False
    fix: dict[Category, Autonomy] = {}
    ci_configuration: bool = False
    unproved_drafts: bool = False


class Hooks(_Part):
    setup: tuple[str, ...] = ()
    check: str | None = None


class Registry(_Part):
    host: str
    credential: str
    """The name of a credential that regreen's operator has set, never the secret."""


class Network(_Part):
    hosts: tuple[str, ...] = ()
    private_hosts: tuple[str, ...] = ()
    registries: tuple[Registry, ...] = ()


class Agent(_Part):
    name: str
    trigger: Trigger = Trigger()
    instructions: str = ""
    models: dict[Tier, str] = {}
    tools: tuple[str, ...] | None = None
    """None for all that `permissions` allow."""
    permissions: Permissions = Permissions()
    hooks: Hooks = Hooks()
    network: Network = Network()
    image: str | None = None
    budget: Budget = Budget()
