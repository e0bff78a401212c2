"""Digests, reminders and alarms as Markdown for Slack. Each fits one message."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from adapters import clock
from adapters.redaction import redact
from adapters.text import counted, duration, one_line, printable
from router.messages.markdown import BREAK, is_loopback
from rules.events import Place
from rules.sources import GITHUB, url_of
from tickets.models.tables import Alarm
from tickets.reports.attention_items import AttentionItem, Kind
from tickets.reports.daily_digest import DigestEntry, DigestReport

_MAX_ITEMS = 12
_MAX_ENTRIES = 5
_MAX_ALARMS = 10


@dataclass(frozen=True)
class Links:
    site: str
    console: str | None

    def ticket(self, name: str, thread: str | None) -> str:
        """To the thread, where a person can reply without signing in anywhere."""
        url = self.thread(thread or "") or (self.console and f"{self.console.rstrip('/')}/tickets/{name}")
        if url and not is_loopback(url):
            return f"[{name}]({url})"
        return f"{name} ({thread.partition(':')[2]})" if thread and thread.startswith(f"{GITHUB}:") else name

    @property
    def rest(self) -> str:
        is_reachable = self.console and not is_loopback(self.console)
        return f"[the console]({self.console})" if is_reachable else "`signalbox inbox`"

    def thread(self, thread: str) -> str | None:
        url = url_of(thread, self.site) if Place(thread=thread).is_thread else None
        return url if url and url.startswith(("https://", "http://")) else None


def reminder_text(waiting: Sequence[AttentionItem], links: Links) -> str:
    lines = [_item_line(item, links) for item in waiting[:_MAX_ITEMS]]
    heading = f"**{counted(len(waiting), 'thing')} {'is' if len(waiting) == 1 else 'are'} waiting for you.**"
    more = _more(len(waiting) - len(lines), f", in {links.rest}")
    return "\n".join([heading, "", *lines, *more, "", "Reply in the ticket's own thread."])


def digest_text(
    shown: DigestReport, whole: DigestReport, links: Links, zone: ZoneInfo, discreet: Collection[int]
) -> str:
    """`shown` is what the channel may see. Of the rest of `whole` it learns only how much there is."""
    start = shown.since.astimezone(zone)
    parts = [f"**Since {start:%A} {start.day} {start:%B, %H:%M %Z}:** {whole.headline}."]

    def add(heading: str, lines: list[str], seen: int, total: int, where: str = "") -> None:
        if total:
            hidden = [f"- {total - seen:,} that cannot be shown in this channel{where}"] if total > seen else []
            parts.append("\n".join([f"**{heading} ({total:,})**", *lines, *_more(seen - len(lines), where), *hidden]))

    for heading, items, seen, total, limit in (
        ("Decisions", shown.decisions, shown.counts["decisions"], whole.counts["decisions"], _MAX_ITEMS),
        ("Alarms", shown.alarms, shown.counts["alarms"], whole.counts["alarms"], _MAX_ENTRIES),
    ):
        lines = [_item_line(item, links, quotes=item.ticket_id not in discreet) for item in items[:limit]]
        add(heading, lines, seen, total, f"; see {links.rest}")
    for name, entries in (("finished", shown.finished), ("failures", shown.failures)):
        lines = [_entry_line(each, links, quotes=each.ticket_id not in discreet) for each in entries[:_MAX_ENTRIES]]
        add(name.capitalize(), lines, shown.counts[name], whole.counts[name], "; see `signalbox digest`")
    if shown.spend.calls:
        scope = "" if shown.spend == whole.spend else " on the tickets that can be shown here"
        parts.append(f"**Spend{scope}:** {shown.spend_line}")
    return "\n\n".join(parts)


def alarm_notice(alarms: Sequence[Alarm]) -> str:
    lines = [f"**{alarm.title}** ({alarm.name}). {one_line(alarm.text, 600)}" for alarm in alarms[:_MAX_ALARMS]]
    return "\n\n".join([*lines, *_more(len(alarms) - len(lines), "; see `signalbox inbox`")])


def _item_line(item: AttentionItem, links: Links, *, quotes: bool = True) -> str:
    waited = duration((clock.now() - item.since).total_seconds()) + (", overdue" if item.is_overdue else "")
    line = f"**{literal(item.headline, 80)}**"
    if item.ticket:
        line = f"{links.ticket(item.ticket, item.thread)} {line}: {literal(item.title or '', 70)}"
    # What is to be approved is read whole in its thread, and not by its first words here.
    says = f" — {literal(item.text, 140)}" if quotes and item.text and item.kind is not Kind.GATE else ""
    return f"- {line} ({waited}){says}"


def _entry_line(entry: DigestEntry, links: Links, *, quotes: bool) -> str:
    name = f"{links.ticket(entry.ticket, entry.thread)} " if entry.ticket else ""
    return f"- {name}{literal(entry.title, 70)}" + (f" — {literal(entry.outcome, 110)}" if quotes else "")


def _more(count: int, where: str) -> list[str]:
    return [f"- and {count:,} more{where}"] if count > 0 else []


def literal(text: str, limit: int) -> str:
    """Anybody can write a title, and it must not become a link or a heading in a message that people trust."""
    line = printable(one_line(redact(text).replace("`", ""), limit))
    return re.sub(r"[\\*_~\[\]]", r"\\\g<0>", line).replace("://", f":{BREAK}//")
