"""What can be told from the config and `secrets.env` alone."""

import os
from difflib import get_close_matches
from pathlib import Path

from adapters.text import counted
from signalbox.config.model import Config
from signalbox.config.secrets_file import SecretsFile
from signalbox.doctor.findings import Verdict, failed, ok, warning


def judge_config(config: Config, file: Path) -> Verdict:
    if not config.all_rules:
        cause = f"{file} has no rules" if file.exists() else f"there is no {file} here"
        return warning(f"{cause}, so every event is dropped", "run `signalbox init`, or give --config")
    live = sum(config.is_live(rule.name) for rule in config.all_rules)
    mode = "observing" if not live else "live" if live == len(config.all_rules) else f"{live} of them live"
    schedules = f" and {counted(len(config.schedules), 'schedule')}" if config.schedules else ""
    return ok(f"{file}: {counted(len(config.rules), 'rule')}{schedules}, {mode}")


def judge_secrets(config: Config) -> Verdict:
    secrets = SecretsFile(config)
    if not os.access(secrets.path, os.F_OK):
        return ok(f"from the environment alone, as there is no {secrets.path}")
    values = secrets.read()
    if exposed := [str(path) for path in (secrets.path, secrets.key_path) if _others_can_open(path)]:
        return failed(f"other users can open {' and '.join(exposed)}", f"chmod 600 {' '.join(exposed)}")
    if unused := [name for name in values if name not in secrets.variables]:
        close = get_close_matches(unused[0].upper(), secrets.variables, n=1, cutoff=0.8)
        fix = f"did you mean {close[0]}?" if close else "set it in the environment, or name it in a model's api_key_env"
        return warning(f"{secrets.path} sets {', '.join(unused)}, which is not read from there", fix)
    if overridden := [name for name, value in values.items() if os.environ.get(name) != value]:
        return warning(
            f"the environment overrides {', '.join(overridden)} in {secrets.path}",
            "remove one of the two, so that the daemon cannot use another than was checked here",
        )
    return ok(f"{counted(len(values), 'variable')} from {secrets.path}")


def _others_can_open(path: Path) -> bool:
    return path.exists() and bool(path.stat().st_mode & 0o006 and path.resolve().parent.stat().st_mode & 0o001)
