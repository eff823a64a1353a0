"""Lets young batch jobs finish before their node is drained."""

from dataclasses import dataclass

from nodeward.imports.drain import Answer, Member, Request
from nodeward.imports.host import Context


@dataclass
class Settings:
    max_age_minutes: int = 60


class Policy:
    def load(self, settings: Settings, context: Context) -> None:
        if settings.max_age_minutes <= 0:
            raise ValueError("maxAgeMinutes must be positive")
        self.max_age = settings.max_age_minutes * 60

    def decide(self, request: Request, answer: Answer) -> None:
        now = request.now()
        for member in request.evicting():
            if (until := self.held_until(member, now)) > now:
                answer.let_finish(member.name(), "young jobs are running", until)
        # A busy node goes last rather than waits: only its cordon stops new jobs from coming.
        line = [(self.held_until(member, now), member.name()) for member in request.waiting()]
        for until, name in sorted(line, key=lambda each: each[0]):
            answer.go(name, "young jobs will finish first" if until > now else "no job holds it")

    def held_until(self, member: Member, now: float) -> float:
        """When the node's youngest job comes of age, or now if no job holds the node."""
        until = now
        if not any(demand.is_urgent() for demand in member.demands()):
            for pod in member.pods():
                owner = pod.owner()
                if owner and owner[0] == "Job" and pod.phase() == "Running":
                    started = pod.started()
                    until = until if started is None else max(until, started + self.max_age)
        return until
