"""Words that stand, in an `egress` list, for the registry that an ecosystem's own tool would use.

The tool is asked, so an image that is set up for a company's mirror opens that mirror. It runs in a sandbox with no
checkout and no network, so that nothing a ticket can write has a say.
"""

# pip's defaults are constants that no command prints. Where a system's Python has no pip, a new environment does.
_PYTHON = """\
python3 -c 'import pip' 2>/dev/null || { python3 -m venv /tmp/asked && PATH=/tmp/asked/bin:$PATH; }
python3 -m pip config get global.index-url 2>/dev/null; echo "$PIP_INDEX_URL"
python3 -c 'from pip._internal.models.index import PyPI; print(PyPI.netloc, PyPI.file_storage_domain)'"""

PRESETS = {
    "python": _PYTHON,
    "npm": "npm config get registry && { yarn config get registry 2>/dev/null || :; }",
    "go": "go env GOPROXY GOSUMDB",
}
