"""The diff that approvers read."""

from adapters.git import Git

COMPARE = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
_MAX_REVEALED_FILES, _MAX_REVEALED_BYTES = 50, 1_000_000


async def full_diff(git: Git, parent: str, commit: str) -> bytes:
    """One NUL makes git call a script binary, so such a file is shown after all if it is, or was, text."""
    diff = await git.raw(*COMPARE, "-M", "--patch", parent, commit)
    counts = await git.paths(*COMPARE, "-z", "--numstat", "--no-renames", parent, commit)
    binary = [line.removeprefix("-\t-\t") for line in counts if line.startswith("-\t-\t")]
    for path in binary[:_MAX_REVEALED_FILES]:
        if await _is_text(git, f"{commit}:{path}") or await _is_text(git, f"{parent}:{path}"):
            revealed = await git.raw(*COMPARE, "--patch", "--text", parent, commit, "--", path)
            diff += revealed.replace(b"\0", rb"\x00") if len(revealed) <= _MAX_REVEALED_BYTES else b""
    return diff


async def _is_text(git: Git, name: str) -> bool:
    if not await git.succeeds("cat-file", "-e", name) or await git("cat-file", "-t", name) != "blob":
        return False
    start = (await git.raw("cat-file", "blob", name))[:8_000].decode(errors="replace")
    return sum(each.isspace() or (each.isprintable() and each != "\ufffd") for each in start) > len(start) * 0.8
