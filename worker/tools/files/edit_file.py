"""`edits` are made in order, all of them or none. The result shows the changed lines, or the nearest text."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, NonNegativeInt, model_validator

from adapters.text import counted
from worker.files import FileRefused
from worker.tools.base import UNLISTED, Tool, ToolContext
from worker.tools.files.paths import PATH_ALIASES
from worker.tools.files.writing import change_file
from worker.tools.outcome import Outcome
from worker.workspace.replacing import Replacements
from worker.workspace.text_file import TextFile

MAX_EDITS = 200
"""Tools: the edits of one call."""


class Edit(BaseModel):
    old: str
    new: str
    all: Annotated[bool, UNLISTED] = False


class EditFile(Tool):
    """Replace the only `old`, or `all`, with `new`. `edits` makes several."""

    name = "edit_file"
    aliases = "edit multi_edit str_replace replace search_replace"
    argument_aliases = (
        PATH_ALIASES,
        "old: old_string old_str old_text",
        "new: new_string new_str new_text insert_text",
        "all: replace_all allow_multiple",
    )
    path: str
    old: str | None = None
    new: str | None = None
    all: bool = False
    edits: list[Edit] = Field([], max_length=MAX_EDITS)
    insert_line: Annotated[NonNegativeInt | None, UNLISTED] = None  # `new` goes in after it
    expected_replacements: Annotated[NonNegativeInt, UNLISTED] = 0  # of each `old`

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.edits and not (self.old or self.new):  # some models fill in every argument
            return self
        if self.new is None or (self.old is None if self.insert_line is None else self.old or self.edits):
            raise ValueError("give `old` and `new`, or `edits`")
        return self

    async def run(self, context: ToolContext) -> Outcome:
        own = [Edit(old=self.old or "", new=self.new or "")] if self.old or self.new or not self.edits else []
        if any((each.old, each.new) == (self.old, self.new) for each in self.edits):  # one edit, said both ways
            own = []
        edits, report = [*own, *self.edits], ["", ""]

        def change(file: TextFile) -> TextFile:
            made = Replacements(file, context.environment.workspace.masks)
            for number, edit in enumerate(edits, 1):
                try:
                    self._make(edit, made)
                except FileRefused as error:
                    after = ", after those before it" if number > 1 else ""
                    which = f"Edit {number} of {len(edits)} does not fit{after}: " if edits[1:] else ""
                    raise FileRefused(f"{which}{error}") from None
            report[:] = f" in {counted(made.count, 'place')}" * (made.count > 1), made.shown()
            return made.file

        # Other agents create a file by replacing nothing in it.
        is_creation = not (edits[1:] or edits[0].old) and self.insert_line is None
        notes = await change_file(context, self.path, change, if_missing=edits[0].new if is_creation else None)
        places, lines = report
        return Outcome("\n".join(filter(None, [f"Edited {self.path}{places}. {notes}".strip(), lines])))

    def _make(self, edit: Edit, made: Replacements) -> None:
        if edit.old:
            before, expected = made.count, self.expected_replacements
            made.make(edit.old, edit.new, everywhere=self.all or edit.all or expected > 1)
            if expected and (count := made.count - before) != expected:
                raise FileRefused(f"`old` stands in {counted(count, 'place')}, and you expected {expected:,}.")
        elif self.insert_line is not None:
            made.insert(self.insert_line, edit.new)
        else:
            raise FileRefused("`old` is empty. To add text, give the line beside it in both `old` and `new`.")
