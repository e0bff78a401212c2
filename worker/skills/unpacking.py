"""Copies a skill's files to where a sandbox can use them."""

import asyncio
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from adapters.redaction import redact_known
from worker import files
from worker.files import MAX_FILE_BYTES, FileRefused
from worker.skills.document import FILE_NAME
from worker.skills.skill import Member, Skill

MAX_FILES = 200
"""Skills: the number of a skill's other files."""
MAX_BYTES = 20_000_000
"""Skills: a skill's other files together."""


@dataclass(frozen=True)
class Unpacked:
    folder: str  # in the scratch folder
    copied: list[str]
    left_out: list[str]  # each with its reason
    sha256: str


async def unpack(skill: Skill, scratch: Path) -> Unpacked:
    folder = f"skills/{skill.document.name}"
    digests = {FILE_NAME: hashlib.sha256(skill.content).hexdigest()}
    copied: list[str] = []
    left_out, room = [], MAX_BYTES
    for member in sorted(await skill.members(), key=lambda each: each.path):
        if member.path == FILE_NAME:
            continue
        try:
            if len(copied) == MAX_FILES or member.size > room:
                raise FileRefused(f"a skill may have {MAX_FILES} files and {MAX_BYTES:,} bytes")
            content = await _content(member)
            path = f"{folder}/{member.path}"
            await asyncio.to_thread(files.write, scratch, path, content, executable=member.is_executable)
        except FileRefused as error:
            left_out.append(f"{member.path} ({error})")
            continue
        copied.append(member.path)
        digests[member.path] = hashlib.sha256(content).hexdigest()
        room -= len(content)
    # As `sha256sum FILES | sha256sum` has it, so that an auditor needs nothing of ours.
    sums = "".join(f"{digests[path]}  {path}\n" for path in sorted(digests))
    return Unpacked(folder, copied, left_out, hashlib.sha256(os.fsencode(sums)).hexdigest())


async def _content(member: Member) -> bytes:
    if member.is_link:
        raise FileRefused("a link")
    if member.size > MAX_FILE_BYTES:
        raise FileRefused(f"larger than {MAX_FILE_BYTES:,} bytes")
    content = await member.read()
    if redact_known(text := content.decode("latin-1")) != text:
        raise FileRefused("it holds one of Signalbox's credentials")
    return content
