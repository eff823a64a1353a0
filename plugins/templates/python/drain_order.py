"""Drains first the nodes with the fewest pods, and holds back those that have a label."""

from dataclasses import dataclass

from nodeward.imports.drain import Answer, Request
from nodeward.imports.host import Context


@dataclass
class Settings:
    """The keys of settings.yaml, there in camelCase. Any other key or type is refused."""

    # A node waits while it has this label.
    hold_label: str = "example.com/do-not-drain"


class Policy:
    def load(self, settings: Settings, context: Context) -> None:
        """Raise here to refuse the settings: the running policy then stays."""
        self.settings = settings

    def decide(self, request: Request, answer: Answer) -> None:
        """Orders one pool's candidates. print writes to the policy's log."""
        label = self.settings.hold_label
        line = []
        for member in request.waiting():
            if member.node().label(label) is None:
                line.append((member.name(), member.pod_count()))
            else:
                answer.wait(member.name(), f"it has the label {label}", None)
        for name, pods in sorted(line, key=lambda each: each[1]):
            answer.go(name, f"pods to evict: {pods}")
