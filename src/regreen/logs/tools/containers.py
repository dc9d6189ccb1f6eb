"""Docker, Compose, Kubernetes and system package managers."""

from regreen.logs.rules import Role, Rule, Tool, clue, epilogue, error, noise, summary, weak_error
from regreen.records.failures import Category

_COMPOSE_LOGS = "Print the containers' logs in a step that runs on failure: docker compose logs --no-color"
_POD_LOGS = (
    "Print the pods' state in a step that runs on failure: kubectl describe pods; kubectl logs --previous POD"
)

DOCKER = Tool(
    "docker",
    Category.BUILD,
    (
        error(
            r"[Cc]ontainer \S+ (?:is unhealthy|exited \([1-9]\d*\))"
            r"|service \S+ didn't complete successfully: exit",
            Category.OTHER,
            missing=_COMPOSE_LOGS,
        ),
        weak_error(
            r"Failed to initialize container|One or more containers failed to start",
            Category.OTHER,
            missing="Print the service's log in a step that runs on failure: docker logs CONTAINER",
        ),
        Rule(
            Role.SUMMARY,
            30,
            r"(?:\" did not complete successfully|returned a non-zero code: |executor failed running)",
            symptom=True,
        ),
        error(
            r"pull access denied|manifest (?:for \S+ not found|unknown)|no matching manifest"
            r"|failed to resolve source metadata",
            Category.DEPENDENCY,
            symptom=True,
        ),
        error(
            r"dockerfile parse error|failed to (?:compute cache key|calculate checksum|read dockerfile)"
            r"|COPY failed: "
        ),
        weak_error(r"failed to solve: (?:[^p]|p[^r])", symptom=True),
        clue(55, r"Error response from daemon: "),
        epilogue(r"^(?:#\d+ CANCELED|ERROR: Service '\S+' failed to build)"),
        noise(r"^(?:#\d+ \[[^\]]*\d/\d+\] | > \[[^\]]*\d/\d+\] |Step \d+/\d+ : )"),
    ),
)

KUBERNETES = Tool(
    "kubectl",
    Category.OTHER,
    (weak_error(r"timed out waiting for the condition|exceeded its progress deadline", missing=_POD_LOGS),),
)

SYSTEM_PACKAGES = Tool(
    "apt",
    Category.DEPENDENCY,
    (
        error(
            r"^E: (?:Unable to (?:locate package|correct problems)|Package '.*' has no|Version '.*' for"
            r"|Failed to fetch|The repository)",
            symptom=True,
        ),
        error(
            r"^(?:ERROR: unable to select packages|No match for argument: |Error: Unable to find a match)",
            symptom=True,
        ),
        summary(r"^E: (?:Unable to fetch some|Some index files)"),
    ),
)

TOOLS = (DOCKER, KUBERNETES, SYSTEM_PACKAGES)
