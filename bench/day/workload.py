"""The messages of one day and the work that they ask for. The seed fixes all of it, and times are already scaled."""

from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count
from random import Random

SCALE = 120  # a second here stands for two minutes
MINUTE = 60 / SCALE
DAY_SECONDS = 7 * 60 * MINUTE
SHORT_CALL_SECONDS = 3 / SCALE  # a model call that only reads and decides
SHORTEST_TASK_SECONDS = 10

PEOPLE = tuple(f"U0MEMBER{number}" for number in range(8))
AGENT_CHANNEL, DEV_CHANNEL, SOCIAL_CHANNEL = "C0AGENT00", "C0DEV0000", "C0SOCIAL0"

_MODULES = 200
FILES = {
    "AGENTS.md": "Run `sh test.sh` before you propose a change.\n",
    "test.sh": '! grep -rq "^<<<<<<<" src && echo PASSED\n',
    **{
        f"src/module_{module}.py": "".join(f"def rate_{module}_{n}(x):\n    return x * {n}\n\n\n" for n in range(40))
        for module in range(_MODULES)
    },
}

_CHAT_REQUESTS, _CANCELLED, _CI_RESULTS, _MESSAGES = 19, 2, 80, 300
_RUSHES, _SHARE_IN_RUSHES = 4, 0.6

_TOPICS = ("the invoice export", "the login timeout", "refund rounding", "the search index", "the nightly import")
_QUESTIONS = ("why is {} slower since last week?", "find out what depends on {}", "how does {} handle retries?")
_CHANGES = ("please fix {}, it fails on empty input", "add a test for {}", "clean up the logging in {}")
_FOLLOW_UPS = ("it only happens for EU accounts", "keep the old name working too", "check the staging config as well")
_REMARKS = ("I saw the same thing on Tuesday", "this may be related to the cache change", "support asked about it too")
_TALK = (
    "has anyone looked at {} today?",
    "I am halfway through {}, and should have something to review after lunch",
    "the customer call moved to three, they want to hear about {}",
    "can we talk about {} after stand-up?",
    "merged, thanks for the review",
    "lunch, anyone?",
    "sounds good to me",
)


class Kind(Enum):
    REQUEST = auto()
    FOLLOW_UP = auto()
    STOP = auto()
    STATUS_QUESTION = auto()
    CHATTER = auto()
    CI_RESULT = auto()
    RED_MAIN = auto()  # a request too


@dataclass(frozen=True)
class Step:
    model_seconds: float
    command: str | None  # none for the last, in which the model gives its result


@dataclass(frozen=True)
class Task:
    number: int
    is_change: bool  # its result is a pull request, and not a reply
    steps: tuple[Step, ...]

    @property
    def mark(self) -> str:
        return f"(task {self.number})"

    @property
    def model_seconds(self) -> float:
        return sum(step.model_seconds for step in self.steps)


@dataclass(frozen=True)
class Message:
    at: float
    kind: Kind
    text: str
    sender: str = ""
    channel: str = ""
    task: Task | None = None

    @property
    def is_request(self) -> bool:
        return self.kind in (Kind.REQUEST, Kind.RED_MAIN)


@dataclass(frozen=True)
class Day:
    seed: int
    threads: list[list[Message]]

    @property
    def messages(self) -> list[Message]:
        return sorted((message for thread in self.threads for message in thread), key=lambda message: message.at)

    @property
    def tasks(self) -> list[Task]:
        return [message.task for message in self.messages if message.is_request and message.task]

    @property
    def cancelled(self) -> set[Task]:
        return {message.task for message in self.messages if message.kind is Kind.STOP and message.task}


def generate(seed: int) -> Day:
    team = _Team(Random(seed))
    threads = [team.request(is_cancelled=number < _CANCELLED) for number in range(_CHAT_REQUESTS)]
    threads += [team.red_main(), *(team.ci_result() for _ in range(_CI_RESULTS))]
    while (left := _MESSAGES - sum(map(len, threads))) > 0:
        threads.append(team.talk()[:left])
    return Day(seed, threads)


@dataclass
class _Team:
    random: Random
    numbers: "count[int]" = field(default_factory=lambda: count(1))

    def __post_init__(self) -> None:
        self._rushes = [self.random.uniform(0, 0.9 * DAY_SECONDS) for _ in range(_RUSHES)]

    def request(self, *, is_cancelled: bool) -> list[Message]:
        random, at = self.random, self._moment()
        task = self._task(is_change=random.random() < 0.5)
        requester, teammate = random.sample(PEOPLE, 2)
        channel = random.choice((AGENT_CHANNEL, DEV_CHANNEL))

        def after(seconds: float, kind: Kind, text: str, sender: str = requester) -> Message:
            mark = f" (note {next(self.numbers)})" if kind is Kind.FOLLOW_UP else ""
            return Message(at + seconds, kind, text + mark, sender, channel, task)

        def during(earliest: float, latest: float) -> float:
            return random.uniform(earliest, latest) * task.model_seconds

        mention = "@signalbox " if channel == DEV_CHANNEL else ""
        wish = self._about(_CHANGES if task.is_change else _QUESTIONS)
        thread = [after(0, Kind.REQUEST, f"{mention}{wish} {task.mark}")]
        if random.random() < 0.4:  # an afterthought, typed at once
            thread.append(after(random.uniform(1, 20) / SCALE, Kind.FOLLOW_UP, random.choice(_FOLLOW_UPS)))
        if is_cancelled:
            return [*thread, after(during(0.3, 0.7), Kind.STOP, "@signalbox stop")]
        thread += [
            after(during(0.05, 0.7), Kind.FOLLOW_UP, random.choice(_FOLLOW_UPS)) for _ in range(random.randint(0, 2))
        ]
        if random.random() < 0.5:
            thread.append(after(during(0.05, 0.7), Kind.FOLLOW_UP, random.choice(_REMARKS), teammate))
        if random.random() < 0.4:
            thread.append(after(during(1.2, 1.5), Kind.FOLLOW_UP, "thanks, that helps"))
        return sorted(thread, key=lambda message: message.at)

    def red_main(self) -> list[Message]:
        task = self._task(is_change=True)
        return [Message(self._moment(), Kind.RED_MAIN, f"FAILED test_rates {task.mark}", task=task)]

    def ci_result(self) -> list[Message]:
        """On somebody's own branch."""
        return [Message(self._moment(), Kind.CI_RESULT, "failure" if self.random.random() < 0.15 else "success")]

    def talk(self) -> list[Message]:
        random, at = self.random, self._moment()
        channel = random.choices((DEV_CHANNEL, SOCIAL_CHANNEL, AGENT_CHANNEL), (6, 3, 1))[0]
        if channel != SOCIAL_CHANNEL and random.random() < 0.1:
            question = "@signalbox what are you working on?"
            return [Message(at, Kind.STATUS_QUESTION, question, random.choice(PEOPLE), channel)]
        thread = []
        for _ in range(random.choice((1, 1, 2, 3, 5))):
            thread.append(Message(at, Kind.CHATTER, self._about(_TALK), random.choice(PEOPLE), channel))
            at += random.expovariate(1 / MINUTE)
        return thread

    def _moment(self) -> float:
        """Most of a day's traffic comes in a few rushes, as after a stand-up or in an incident."""
        if self.random.random() < _SHARE_IN_RUSHES:
            return min(self.random.choice(self._rushes) + self.random.expovariate(1 / (10 * MINUTE)), DAY_SECONDS)
        return self.random.uniform(0, DAY_SECONDS)

    def _about(self, sentences: tuple[str, ...]) -> str:
        return self.random.choice(sentences).format(self.random.choice(_TOPICS))

    def _task(self, *, is_change: bool) -> Task:
        """From 20 to 50 minutes, and most of them short."""
        random, number = self.random, next(self.numbers)
        seconds = SHORTEST_TASK_SECONDS + min(random.expovariate(1 / 4), 15)
        *read, edited = random.sample(range(_MODULES), round(seconds) - 1)
        commands = [random.choice((f"grep -rn rate_{each}_7 src", f"head -60 src/module_{each}.py")) for each in read]
        last = f"echo 'LIMIT = {number}' >> src/module_{edited}.py && sh test.sh" if is_change else "sh test.sh"
        weights = [random.uniform(0.5, 1.5) for _ in range(len(commands) + 2)]
        paired = zip(weights, [*commands, last, None], strict=True)
        return Task(number, is_change, tuple(Step(seconds * each / sum(weights), command) for each, command in paired))
