"""Gives each node a block from the range that has the most free."""

from dataclasses import dataclass, field

from nodeward.imports.cidr import Answer, Request
from nodeward.imports.host import Context


@dataclass
class Settings:
    """The keys of settings.yaml, there in camelCase. Any other key or type is refused."""

    # The names of ranges to leave alone.
    avoid: list[str] = field(default_factory=list)


class Policy:
    def load(self, settings: Settings, context: Context) -> None:
        """Raise here to refuse the settings: the running policy then stays."""
        self.settings = settings

    def decide(self, request: Request, answer: Answer) -> None:
        """Chooses for one node. print writes to the policy's log."""
        ranges = [
            (each.name(), each.free_blocks(each.families()[0]))
            for each in request.ranges()
            if each.selector_matches() is not None and each.name() not in self.settings.avoid
        ]
        for name, free in sorted(ranges, key=lambda each: -each[1]):
            answer.prefer(name, f"{free} blocks are free")
        if not ranges:
            answer.wait("no range selects this node")
