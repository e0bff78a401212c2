"""Keeps git from changing a file that nobody edited, in the name of `.gitattributes`."""

import re

from adapters.git import Git, GitError

NO_FILTERS = "* -filter -ident -working-tree-encoding\n"
# With `text=auto`, git itself leaves a file alone that was committed with CRLF.
_NORMALISED = ("text", "!text eol=lf", "!text eol=crlf", "!text crlf", "!text crlf=input")


async def spare_unnormalised(git: Git, *, check_out: bool) -> None:
    """Turns conversion off for each file in the index that has CRLF although its attributes say otherwise."""
    search = ("grep", "--cached", "-lzE", "\r$", "--", *(f":(attr:{each})" for each in _NORMALISED))
    try:
        found = await git.raw(*search, env={"GIT_LITERAL_PATHSPECS": "0"})
    except GitError:  # which is also how it says that there is none
        return
    patterns = (re.sub(rb"[\\*?\[]", rb"\\\g<0>", path) for path in found.split(b"\0")[:-1])
    quoted = (re.sub(rb'[\\"\n]', lambda special: b"\\%03o" % special[0][0], pattern) for pattern in patterns)
    with (git.git_dir / "info" / "attributes").open("ab") as file:
        file.writelines(b'"/%s" -text !eol\n' % pattern for pattern in quoted)
    if check_out:
        await git("update-index", "-z", "--force-remove", "--stdin", stdin=found)  # or git takes them for up to date
        await git("read-tree", "--reset", "-u", "HEAD")
