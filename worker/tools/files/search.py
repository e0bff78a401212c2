"""It leaves out what git ignores, unless `path` names such a folder or file."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from worker.tools.base import UNLISTED, Tool, ToolContext
from worker.tools.files.paths import PATH_ALIASES
from worker.tools.outcome import Outcome
from worker.workspace.search.run import search
from worker.workspace.search.scan import Options

MAX_CONTEXT = 100
"""Tools: the lines that a search shows on each side of a match."""
# Ripgrep's names for the types of file whose endings are not simply their name.
_ENDINGS = {
    "c": "c,h",
    "cpp": "cpp,cc,cxx,hpp,hh,h",
    "csharp": "cs",
    "js": "js,jsx,mjs,cjs,vue",
    "kotlin": "kt,kts",
    "markdown": "md,mdx",
    "py": "py,pyi",
    "python": "py,pyi",
    "ruby": "rb",
    "rust": "rs",
    "ts": "ts,tsx,mts,cts",
    "yaml": "yaml,yml",
}
Flag = Annotated[bool, UNLISTED]
Count = Annotated[NonNegativeInt, UNLISTED]
Globs = Annotated[tuple[str, ...], UNLISTED, Field(max_length=20)]


class Search(Tool):
    """Find lines by Python regex, or with none, list files. `path` is a folder or glob."""

    name = "search"
    aliases = "grep rg grep_files grep_search search_file_content"
    argument_aliases = (
        f"{PATH_ALIASES} dir_path directory",
        "pattern: query regex",
        "context: -C context_lines",
        "before: -B",
        "after: -A",
        "glob: include include_pattern file_pattern",
        "exclude: exclude_pattern",
        "ignore_case: -i case_insensitive",
        "literal: -F fixed_strings",
        "limit: head_limit max_results",
        "line_numbers: -n",
    )
    pattern: str = Field("", max_length=2_000)
    path: str = ""
    context: NonNegativeInt = 0
    before: Count = 0
    after: Count = 0
    glob: Globs = ()
    exclude: Globs = ()
    type: Annotated[str, UNLISTED] = ""
    ignore_case: Flag = False
    case_sensitive: Flag = True
    literal: Flag = False
    multiline: Flag = False
    line_numbers: Flag = True  # they are always shown
    limit: Count = 0
    offset: Annotated[Count, Field(le=1_000_000)] = 0
    output_mode: Annotated[Literal["content", "files_with_matches", "count"], UNLISTED] = "content"

    async def run(self, context: ToolContext) -> Outcome:
        options = Options(
            include=[each for each in self.glob if each and each[0] != "!"],
            exclude=[*filter(None, self.exclude), *(each[1:] for each in self.glob if each[:1] == "!" and each[1:])],
            endings=[f".{each}" for each in _ENDINGS.get(self.type, self.type).split(",") if each],
            ignores_case=self.ignore_case or not self.case_sensitive,
            is_literal=self.literal,
            spans_lines=self.multiline,
            before=min(self.before or self.context, MAX_CONTEXT),
            after=min(self.after or self.context, MAX_CONTEXT),
            only_files=self.output_mode != "content",
            limit=self.limit,
            offset=self.offset,
        )
        return Outcome(await search(context.environment.workspace, self.pattern, self.path, options))
