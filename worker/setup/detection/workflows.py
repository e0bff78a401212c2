"""The jobs of a repository's GitHub workflows, as they would run on Linux."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from worker.setup.detection.files import Files, items, string, table

_PATH = re.compile(r"\.github/workflows/[^/]+(?<!\.lock)\.ya?ml")  # generated ones are large, and run no tests
_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}", re.DOTALL)
_OTHER_SYSTEM = re.compile(r"windows|mac-?os|darwin|^win|^mac|^osx", re.IGNORECASE)
_UNUSUAL = re.compile(rf"{_OTHER_SYSTEM.pattern}|pypy|graalpy|lowest|oldest|minimal", re.IGNORECASE)
_COMPARISON = re.compile(r"([\w.-]+)\s*([=!])=\s*'([^']*)'")


@dataclass(frozen=True)
class JobStep:
    """An expression that cannot be worked out stays in `run` and `inputs` as `${{ … }}`, and is left out of `env`."""

    run: str
    uses: str  # without its version: "actions/setup-node"
    inputs: Mapping[str, str]  # its `with`
    env: Mapping[str, str]  # the workflow's, the job's and its own
    folder: str  # its working directory; "" is the top


@dataclass(frozen=True)
class Job:
    path: str
    name: str  # its key under `jobs`
    steps: tuple[JobStep, ...]
    on_changes: bool  # whether a push or a pull request can start it


def reads(path: str) -> bool:
    return _PATH.fullmatch(path) is not None


def jobs(files: Files) -> list[Job]:
    """Those that changes start come first, and among them those named for tests."""
    found = [
        job
        for path in sorted(filter(reads, files.paths))
        for name in table(files.yaml(path), "jobs")
        if (job := _job(path, files.yaml(path), name))
    ]
    return sorted(found, key=lambda job: (not job.on_changes, "test" not in job.name, "test" not in job.path))


def _job(path: str, workflow: dict[str, Any], name: str) -> Job | None:
    job = table(workflow, "jobs", name)
    context = {"runner.os": "Linux", "github.workspace": "$PWD", **_linux_entry(table(job, "strategy", "matrix"))}
    if _OTHER_SYSTEM.search(_filled(string(job.get("runs-on")), context)):
        return None
    shared = _variables(workflow, context) | _variables(job, context)
    context |= {f"env.{key}": value for key, value in shared.items()}
    defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
    steps = []
    for step in map(table, items(job.get("steps"))):
        if not _ruled_out(string(step.get("if")), context):
            folder = posixpath.normpath(_filled(string((defaults | step).get("working-directory")), context))
            steps.append(
                JobStep(
                    run=_filled(string(step.get("run")), context).strip(),
                    uses=string(step.get("uses")).partition("@")[0],
                    inputs={key: _filled(string(value), context) for key, value in table(step, "with").items()},
                    env=shared | _variables(step, context),
                    folder="" if folder in (".", "$PWD") else folder.removeprefix("$PWD/"),
                )
            )
    on = workflow.get("on")
    events = list(on) if isinstance(on, dict | list) else [on]
    return Job(path, name, tuple(steps), any(each in events for each in ("push", "pull_request", "workflow_call")))


def _linux_entry(matrix: dict[str, Any]) -> dict[str, str]:
    """One combination of the matrix, as `matrix.NAME`: the first value of each key that is usual for Linux."""
    entry = {
        key: next((value for value in values if _is_usual(value)), values[0])
        for key, values in matrix.items()
        if key not in ("include", "exclude") and items(values)
    }
    for extra in map(table, filter(_is_usual, items(matrix.get("include")))):
        if all(entry.get(key, value) == value for key, value in extra.items()):
            entry |= extra
    flat = {}
    for key, value in entry.items():
        flat[f"matrix.{key}"] = string(value)
        flat |= {f"matrix.{key}.{inner}": string(each) for inner, each in table(value).items()}
    return flat


def _is_usual(value: object) -> bool:
    return not any(_UNUSUAL.search(string(each)) for each in (value, *table(value).values()))


def _variables(holder: dict[str, Any], context: Mapping[str, str]) -> dict[str, str]:
    filled = {name: _filled(value, context) for name, value in table(holder, "env").items() if isinstance(value, str)}
    return {name: value for name, value in filled.items() if "${{" not in value}


def _filled(text: str, context: Mapping[str, str]) -> str:
    def fill(expression: re.Match[str]) -> str:
        value = _value(expression[1], context)
        return expression[0] if value is None else value

    return _EXPRESSION.sub(fill, text)


def _value(expression: str, context: Mapping[str, str]) -> str | None:
    """Of names, quoted text and comparisons, joined by `&&` and `||`. None for anything else."""
    value: str | None = None
    for alternative in expression.split("||"):
        for term in map(str.strip, alternative.split("&&")):
            if (value := _term(term, context)) is None:
                return None
            if value in ("", "false"):
                break
        else:
            break
    return value


def _term(term: str, context: Mapping[str, str]) -> str | None:
    if quoted := re.fullmatch(r"'([^']*)'", term):
        return quoted[1]
    if comparison := _COMPARISON.fullmatch(term):
        left = _term(comparison[1], context)
        return None if left is None else str((left.lower() == comparison[3].lower()) == (comparison[2] == "=")).lower()
    if prefix := re.fullmatch(r"(startsWith|contains)\(\s*([\w.-]+),\s*'([^']*)'\s*\)", term):
        whole = _term(prefix[2], context)
        return None if whole is None else str(prefix[3].lower() in whole.lower()).lower()
    # A key that this combination lacks is empty, unless the matrix is worked out at run time.
    known_matrix = any(key.startswith("matrix.") for key in context)
    return context.get(term, "" if known_matrix and re.fullmatch(r"matrix\.[\w.-]+", term) else None)


def _ruled_out(condition: str, context: Mapping[str, str]) -> bool:
    return bool(condition) and _value(_EXPRESSION.sub(r"\1", condition), context) in ("", "false")
