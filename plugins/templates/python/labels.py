"""Labels each node as large or small."""

from dataclasses import dataclass

from nodeward.imports.host import Context
from nodeward.imports.labels import Answer, Request


@dataclass
class Settings:
    """The keys of settings.yaml, there in camelCase. Any other key or type is refused."""

    # A node with at least this many CPUs is large.
    min_cpus: float = 32


class Policy:
    def load(self, settings: Settings, context: Context) -> None:
        """Raise here to refuse the settings: the running policy then stays."""
        self.settings = settings

    def decide(self, request: Request, answer: Answer) -> None:
        """Says all that one node should carry. print writes to the policy's log."""
        key = "example.com/size"
        cpus = request.node().capacity("cpu")
        if cpus is None:
            # Saying nothing would remove the label.
            answer.partial_key(key, "the node reports no CPUs yet")
            return
        size = "large" if cpus >= self.settings.min_cpus else "small"
        answer.label(key, size, f"it has {str(cpus).removesuffix('.0')} CPUs")
