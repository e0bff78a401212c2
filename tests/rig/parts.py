"""Skips that name the missing part, and that fail in CI, where every part is installed."""

import os
import shutil

import pytest

_PARTS_REQUIRED = bool(os.environ.get("REQUIRE_REAL_PARTS"))


def missing(part):
    if _PARTS_REQUIRED:
        pytest.fail(f"{part} is missing, and REQUIRE_REAL_PARTS is set")
    pytest.skip(f"needs {part}")


def program(name):
    return shutil.which(name) or missing(name)
