"""What a run is told only once it applies. It is worked out from the steps that the model can still see, so it is
told again after a compaction, and never twice after a restart."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import accumulate, islice
from urllib.parse import quote

from adapters.llm.messages import Input, Reply, ToolCall
from adapters.redaction import redact
from tickets.runs.quoting import quoted
from worker.agent import prompt
from worker.context.history import History
from worker.context.window import Window
from worker.environment import Environment
from worker.files import WORKSPACE

MAX_FOLDERS = 10
"""Tools: the folders whose guides one step brings."""
_MAX_WORDS = 2_000  # of one call
_MAX_DEPTH = 30
# Of the window: one folder's guides, and all of them.
_SHARE_OF_EACH, _SHARE_OF_ALL = 5, 15
_GRACE = timedelta(hours=1)  # work that runs past midnight has not lost track of the date
_ONLY_LOOKING = frozenset({"read_file", "search"})  # all that a question often needs

_MARK = "[signalbox] "
_NOW = "As of now:"
_FOLDER = "Guide for"
_SAID = "it is the same as one that you have."
_NO_ROOM = "there is no room for it here. Read its AGENTS.md or CLAUDE.md with `git show base:PATH`."
_TEMPLATE = "Write the `body` of propose_change to the repository's pull request template (if several, the best fit)."

_WORD = re.compile(r"""[^\s"'`;&|<>=,:]+""")
_CHANGE_OF_FOLDER = re.compile(r"""\b(?:cd|pushd|-C)\s+["']?([^\s"';&|]+)""")


class Reminders:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._last: tuple[Sequence[ToolCall], str] | None = None

    async def due(self, history: History, window: Window, *, opens_pull: bool = False) -> str | None:
        """The next note. `opens_pull` is whether a change by this run would be described in a pull request."""
        notes = [each.text for each in history.recent if isinstance(each, Input) and each.text.startswith(_MARK)]
        calls = next((each.calls for each in reversed(history.recent) if isinstance(each, Reply)), ())
        news = (
            _what_has_changed(self._environment, notes)
            or (opens_pull and self._template(calls, notes, window))
            or await self._guide(calls, notes, window)
        )
        # Whatever becomes of a note's words on their way to the transcript, it must not hold the run up.
        if not news or self._last == (calls, news):
            return None
        self._last = (calls, news)
        return news

    def _template(self, calls: Sequence[ToolCall], notes: Sequence[str], window: Window) -> str | None:
        templates, may_have_edited = self._environment.guides.templates, {each.name for each in calls} - _ONLY_LOOKING
        if not (templates and may_have_edited) or any(note.startswith(_MARK + _TEMPLATE) for note in notes):
            return None
        return "\n".join([_TEMPLATE, *prompt.quoted_guides(dict(templates), window.share(_SHARE_OF_EACH), "data")])

    async def _guide(self, calls: Sequence[ToolCall], notes: Sequence[str], window: Window) -> str | None:
        environment = self._environment
        reached = folders_reached(calls, environment.guides.folders, str(environment.workspace.files))
        for folder in sorted(reached)[:MAX_FOLDERS]:
            name = quote(redact(folder), errors="replace")  # escaped, because it stands outside any tag
            heading = f"{_FOLDER} {name[:200]}/:"
            if not any(note.startswith(_MARK + heading) for note in notes):
                return f"{heading} {await _guide_for(folder, environment, notes, window)}"
        return None


def folders_reached(calls: Sequence[ToolCall], folders: Collection[str], root: str) -> set[str]:
    """Those of `folders` that hold a path which a call names, whatever the tool and its arguments are called."""
    reached: set[str] = set()
    for call in calls if folders else ():
        with suppress(ValueError, RecursionError):
            for path in islice(_paths_in(json.loads(call.arguments)), _MAX_WORDS):
                parts = posixpath.normpath(path).removeprefix(f"{root}/").removeprefix(f"{WORKSPACE}/").split("/")
                reached.update(each for each in accumulate(parts[:_MAX_DEPTH], posixpath.join) if each in folders)
    return reached


def _paths_in(arguments: object, key: str = "", start: str = "") -> Iterator[str]:
    if isinstance(arguments, dict):
        start = str(arguments.get("workdir") or start)
        for name, value in arguments.items():
            yield from _paths_in(value, name, start)
    elif isinstance(arguments, list):
        for value in arguments:
            yield from _paths_in(value, key, start)
    elif isinstance(arguments, str) and key in ("command", "cmd"):
        starts = accumulate(_CHANGE_OF_FOLDER.findall(arguments)[:5], posixpath.join, initial=start)
        yield from (posixpath.join(each, word) for each in starts for word in [".", *_WORD.findall(arguments)])
    elif isinstance(arguments, str):
        yield arguments
        for word in _WORD.findall(arguments):
            if "/" in word:  # in prose, `docs` is only a word
                yield from (word, word.removeprefix("a/").removeprefix("b/"))  # as a patch names it


async def _guide_for(folder: str, environment: Environment, notes: Sequence[str], window: Window) -> str:
    given = [note for note in notes if note.startswith(_MARK + _FOLDER)]
    texts = await environment.guides.in_folder(environment.workspace.git, folder)
    new = {path: text for path, text in texts.items() if not any(_as_quoted(text) in note for note in given)}
    if not new:
        return _SAID
    if sum(len(note.encode()) for note in given) > window.share(_SHARE_OF_ALL - _SHARE_OF_EACH):
        return _NO_ROOM
    return "\n".join(["follow it for the files there.", *prompt.quoted_guides(new, window.share(_SHARE_OF_EACH))])


def _as_quoted(text: str) -> str:
    return quoted("task", text).removeprefix("<task")


def _what_has_changed(environment: Environment, notes: Sequence[str]) -> str | None:
    first, now = environment.orientation, datetime.now(UTC)
    latest = next((note for note in reversed(notes) if note.startswith(_MARK + _NOW)), None)
    today, system = now if now - first.at > _GRACE else first.at, environment.system or first.system
    parts = [prompt.date_of(today), *([system] if system != first.system else [])]
    news = " ".join([_NOW, *parts])
    if latest and not environment.system:  # a new process has not seen the sandbox yet, so only the date can be news
        return None if latest.startswith(_MARK + news) else news
    is_known = _MARK + redact(news) == latest if latest else parts == [prompt.date_of(first.at)]
    return None if is_known else news
