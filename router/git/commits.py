"""Building the one commit of a change. The same fields give the same commit on any router."""

from adapters.git import Git


async def build_commit(
    git: Git, *, tree: str, parent: str, merges: str | None = None, message: str, name: str, email: str, timestamp: int
) -> str:
    who = {"NAME": name, "EMAIL": email, "DATE": f"{timestamp} +0000"}
    env = {f"GIT_{role}_{field}": value for role in ("AUTHOR", "COMMITTER") for field, value in who.items()}
    parents = ["-p", parent, *(["-p", merges] if merges else [])]
    return await git("commit-tree", tree, *parents, stdin=message.encode(), env=env)
