"""Tells this installation's containers and cgroups from everybody else's."""

import hashlib
import os
from pathlib import Path


def installation_id(data_dir: Path) -> str:
    return hashlib.sha256(os.fsencode(data_dir.resolve())).hexdigest()[:12]
