"""Runs `signalbox doctor --repo`, with no config, on each real project in projects.csv, and prints how many work."""

import argparse
import csv
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench.figures import Scorecard
from bench.projects.criterion import Outcome, count_definitions

_TARGET = 0.85
_GROUPS = ("tuning", "unseen", "later")
_SIGNALBOX = Path(sys.executable).with_name("signalbox")

Project = dict[str, str]


def clone(project: Project, source: str, checkout: Path) -> None:
    owner, name = project["repository"].split("/")
    subprocess.run(["git", "clone", "--quiet", source.format(owner=owner, name=name), checkout], check=True)
    subprocess.run(["git", "-C", checkout, "reset", "--quiet", "--hard", project["commit"]], check=True)


def examine(checkout: Path) -> list[dict[str, Any]]:
    """In a folder of its own, so that it finds no config and no cache."""
    command = [str(_SIGNALBOX), "doctor", "--repo", str(checkout), "--json"]
    doctor = subprocess.run(command, cwd=checkout.parent, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if not doctor.stdout.strip():
        print(doctor.stderr, file=sys.stderr)
        return []
    return [each for each in json.loads(doctor.stdout) if each["check"].endswith((" recipe", " set-up", " checks"))]


def measure(project: Project, source: str, logs: Path | None) -> Outcome:
    with TemporaryDirectory(prefix="signalbox-project-") as folder:
        checkout = Path(folder, "checkout")
        clone(project, source, checkout)
        defined = count_definitions(checkout, project["language"])
        findings = examine(checkout)
    if logs:
        logs.mkdir(parents=True, exist_ok=True)
        (logs / f"{project['repository'].replace('/', '+')}.json").write_text(json.dumps(findings, indent=2))
    is_set_up = any(each["check"].endswith(" set-up") and each["status"] in ("ok", "warning") for each in findings)
    checks = [check for each in findings if each.get("evidence") for check in each["evidence"]["checks"]]
    passed, failed, skipped = (sum(check[key] or 0 for check in checks) for key in ("passed", "failed", "skipped"))
    return Outcome(is_set_up, passed, failed, skipped, defined)


def chosen(parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[Project]:
    with Path(__file__).with_name("projects.csv").open(newline="") as file:
        listed = list(csv.DictReader(file))
    names = {each["repository"]: {each["repository"], each["repository"].partition("/")[2]} for each in listed}
    if unknown := set(options.names).difference(*names.values()):
        parser.error(f"projects.csv does not list {', '.join(sorted(unknown))}")
    return [
        each
        for each in listed
        if options.group in (None, each["group"])
        and options.language in (None, each["language"])
        and (not options.names or names[each["repository"]] & set(options.names))
    ] or parser.error("no project matches all of these options")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.projects", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these, as OWNER/NAME or NAME")
    parser.add_argument("--group", choices=_GROUPS, help="tune on `tuning` alone")
    parser.add_argument("--language", choices=("python", "node"))
    parser.add_argument("--source", default="https://github.com/{owner}/{name}", help="default: %(default)s")
    parser.add_argument("--logs", type=Path, metavar="DIR", help="keep each project's findings here")
    options = parser.parse_args()
    projects = chosen(parser, options)

    print(
        "| Project | Group | Passed | Failed | Skipped | Defined | Seconds | Works |\n" + "|---" * 8 + "|", flush=True
    )
    works: dict[str, list[bool]] = {}
    for project in projects:
        started = time.monotonic()
        try:
            outcome = measure(project, options.source, options.logs)
        except subprocess.CalledProcessError:
            sys.exit(f"{project['repository']} could not be cloned at {project['commit']}; check --source")
        counts = (outcome.passed, outcome.failed, outcome.skipped, outcome.defined, round(time.monotonic() - started))
        verdict = f"no: {outcome.shortfall}" if outcome.shortfall else "yes"
        cells = (project["repository"], project["group"], *(f"{count:,}" for count in counts), verdict)
        print(f"| {' | '.join(cells)} |", flush=True)
        works.setdefault(project["group"], []).append(not outcome.shortfall)

    card = Scorecard("Projects that work with no config")
    for group, results in works.items():
        card.at_least(f"{group}: {sum(results)} of {len(results)}", sum(results) / len(results), _TARGET, "{:.0%}")
    card.close()


if __name__ == "__main__":
    main()
