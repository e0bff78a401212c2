"""What `signalbox ask` prints while the worker works."""

import re
from time import monotonic

from adapters.llm.messages import Input, Message, Reply, ToolCall, ToolResult
from adapters.text import head_and_tail, one_line, printable, without_escapes
from signalbox.render.display import console, image_line, quote, say_indented
from tickets.reports.tool_calls import gist

_LAST_LINES = 5
_REFUSAL_LINES = 12
_LINE_CHARS, _NOTE_CHARS, _WORDS_CHARS = 160, 800, 2_000
_QUIET_SECONDS = 2
_NOTE = "[signalbox] "
_ADVICE = re.compile(r"\byou\b|\$SCRATCH|^It applies")
_ERASE_LINE = "\r\x1b[K"


class StepPrinter:
    """Prints a transcript as it grows. A model's words and a command's output stay behind a margin."""

    def __init__(self, *, shown: int) -> None:
        self.shown = shown
        self._since: float | None = None  # when the step of set-up or the checks that is under way began
        self._counter = ""  # what stands on the terminal's last line

    def print(self, message: Message) -> None:
        self.shown += 1
        self.end()
        if isinstance(message, Reply) and message.calls:  # with none, it is the answer, which the outbox brings
            if message.text.strip():
                quote(head_and_tail(message.text.strip(), _WORDS_CHARS))
            for call in message.calls:
                _print_line(_describe(call), "dim")
        elif isinstance(message, ToolResult):
            _print_result(message)
        elif isinstance(message, Input) and message.text.startswith(_NOTE):
            _print_note(message.text.removeprefix(_NOTE).partition("\n")[0])
        for image in () if isinstance(message, Reply) else message.images:
            _print_line(image_line(image.model_dump()), "dim")

    def begin(self, line: str) -> None:
        self.end()
        _print_line(line, "cyan")
        self._since = monotonic()

    def tick(self) -> None:
        """Counts the seconds of a long step, so that it is not taken for a hang."""
        if self._since is None or (seconds := int(monotonic() - self._since)) < _QUIET_SECONDS:
            return
        counter = f"    {seconds} s"
        if counter != self._counter and console().is_interactive:
            self._counter = counter
            print(f"{_ERASE_LINE}{counter}", end="", flush=True)

    def end(self) -> None:
        """Call it before anything else is printed."""
        if self._counter:
            print(_ERASE_LINE, end="", flush=True)
        self._since, self._counter = None, ""


def _print_line(text: str, style: str) -> None:
    """Cut to the terminal's width, since the rest of a wrapped line could pass for a line of Signalbox's."""
    line = f"  {one_line(printable(text), _LINE_CHARS)}"
    console().print(line, style=style, no_wrap=True, overflow="ellipsis")


def _print_note(note: str) -> None:
    """Those on set-up, less the advice that is meant for the worker."""
    if note.startswith("Set-up "):
        facts = [each for each in re.split(r"(?<=\.) (?=[A-Z])", note) if not _ADVICE.search(each)]
        say_indented(one_line(" ".join(facts), _NOTE_CHARS), "dim" if note.startswith("Set-up has run") else "yellow")


def _describe(call: ToolCall) -> str:
    about = gist(call)
    if call.name in ("shell", "background") and about:
        return f"$ {about}{' &' if call.name == 'background' else ''}"
    return f"{call.name} {about}"


def _print_result(result: ToolResult) -> None:
    lines = [line.rstrip()[:_LINE_CHARS] for line in without_escapes(result.text).split("\n") if line.strip()]
    ending = re.fullmatch(r"\[(.+)\]", lines[-1]) if lines and result.name in ("shell", "background") else None
    if ending:
        if output := lines[:-1]:
            quote("\n".join([*(["…"] if len(output) > _LAST_LINES else []), *output[-_LAST_LINES:]]), "dim")
        _print_line(ending[1], "yellow" if result.failed or re.search("exit code [^0]", ending[1]) else "dim")
    elif result.failed and result.name == "propose_change":
        _print_line("The change went back to the worker:", "yellow")
        lines = [line for line in lines if not re.fullmatch(r"</?data\b.*>", line)]
        quote("\n".join([*lines[:_REFUSAL_LINES], *(["…"] if lines[_REFUSAL_LINES:] else [])]), "dim")
    elif result.failed:
        quote(one_line(result.text, _LINE_CHARS), "yellow")
