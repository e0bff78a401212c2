"""Reads the Test Anything Protocol from a check's output, among whatever else it printed."""

import re
from collections.abc import Iterator

from worker.evidence.reported import Report, Verdict

_PLAN = re.compile(r"1\.\.\d+( #.*)?")
_POINT = re.compile(r"(not )?ok(?: (\d+))?(?: -)?( .*)?")
_DIRECTIVE = re.compile(r"(?<!\\)# ?(?:(skip|todo)|time=|in \d+ ?ms)", re.IGNORECASE)
# What `pnpm -r` and Turborepo put before each line.
_TASK = re.compile(r"(\S+ test\S{0,40}|[\w@/.-]{1,200}:test[\w:-]{0,40}): ")


def reports_in(lines: list[str]) -> Iterator[Report]:
    tasks: dict[str, list[str]] = {}
    for line in lines:
        task = _TASK.match(line)
        tasks.setdefault(task[1] if task else "", []).append(line[task.end() :] if task else line)
    for name, own in tasks.items():
        if any(line.startswith("TAP version ") or _PLAN.fullmatch(line) for line in own):
            yield Report("TAP", [(f"{name}::{test}" if name else test, verdict) for test, verdict in _tests(own)])


def _tests(lines: list[str]) -> Iterator[tuple[str, Verdict]]:
    """Subtests are indented, and come before their parent's line. A parent counts only if it alone failed."""
    waiting: list[tuple[int, str, Verdict]] = []
    heading, yaml_end = "", None
    for line in lines:
        text = line.lstrip(" ")
        depth = len(line) - len(text)
        if yaml_end and (not text or depth >= len(yaml_end) - 3):
            yaml_end = None if line == yaml_end else yaml_end
            continue
        yaml_end = " " * depth + "..." if text == "---" and depth else None
        if line.startswith("TAP version ") or _PLAN.fullmatch(line):
            heading = ""
        elif line.startswith("# ") and not line.startswith("# Subtest"):
            heading = line[2:200]  # tape's name for the assertions that follow
        elif depth % 4 == 0 and depth <= 40 and (point := _POINT.fullmatch(text)) and (point[2] or "\t" not in text):
            title = point[3] or ""
            directive = _DIRECTIVE.search(title)
            title = (title[: directive.start()] if directive else title).removesuffix(" {").strip()
            verdict: Verdict = "skipped" if directive and directive[1] else "failed" if point[1] else "passed"
            inner = []
            while waiting and waiting[-1][0] > depth:
                inner.append(waiting.pop())
            waiting += [(depth, f"{title[:200]} > {name}", result) for _, name, result in reversed(inner)]
            if not inner or (verdict == "failed" and all(result != "failed" for _, _, result in inner)):
                # A dash marks the runners that give a test's whole name, and whose comments are only remarks.
                is_whole = inner or not heading or text.partition(f"{point[2]} ")[2].startswith("- ")
                waiting.append((depth, title if is_whole else f"{heading} > {title}", verdict))
    return ((name or "unnamed", verdict) for _, name, verdict in waiting)
