"""Skips that name the missing part, and that fail in CI, where every part is installed."""

import os
import shutil
from pathlib import Path

import pytest

_PARTS_REQUIRED = bool(os.environ.get("REQUIRE_REAL_PARTS"))


def missing(part):
    if _PARTS_REQUIRED:
        pytest.fail(f"{part} is missing, and REQUIRE_REAL_PARTS is set")
    pytest.skip(f"needs {part}")


def program(name):
    return shutil.which(name) or missing(name)


def sample_payloads():
    """Public example deliveries, which are read in place from beside the checkout."""
    folder = Path(__file__).parents[4] / "shared" / "payloads" / "github"
    if not folder.is_dir():
        pytest.skip("needs the sample payloads beside the checkout")
    return folder
