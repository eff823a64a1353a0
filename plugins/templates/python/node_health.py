"""Finds a node unfit while one of its conditions is True."""

from dataclasses import dataclass

from nodeward.imports.health import Answer, Request
from nodeward.imports.host import Context


@dataclass
class Settings:
    """The keys of settings.yaml, there in camelCase. Any other key or type is refused."""

    # A node is unfit while this condition is True.
    condition: str = "KernelDeadlock"


class Policy:
    def load(self, settings: Settings, context: Context) -> None:
        """Raise here to refuse the settings: the running policy then stays."""
        self.settings = settings

    def decide(self, request: Request, answer: Answer) -> None:
        """Checks one node. print writes to the policy's log."""
        found = request.node().condition(self.settings.condition)
        if found is not None and found.status == "True":
            answer.unfit(f"{found.kind}: {found.reason}")
