"""Check the lines that an editing tool has just changed."""

import os
from collections.abc import Iterator
from pathlib import Path

from kei_pipeline.app.hooks.events import FileEdit, HookReply
from kei_pipeline.app.hooks.originals import read_original
from kei_pipeline.app.hooks.run import HookRun
from kei_pipeline.check.edited_texts import EditedText, list_edited_texts
from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.markers import blank_generated_region, is_generated
from kei_pipeline.sources.read_file import read_text
from kei_pipeline.text.encoding import normalize_newlines
from kei_pipeline.text.lines import find_changed_lines, hash_lines


def check_edits(run: HookRun) -> HookReply:
    paths, errors, edited = [], [], list[tuple[FileEdit, EditedText]]()
    for edit in run.event.edits:
        file = os.path.realpath(edit.path)
        if (path := run.workspace.relative(file)) is None:
            continue
        run.session.add("edit", path=path, deleted=edit.deleted)
        paths.append(path)
        if not (edit.deleted or run.index.is_rule_file(file)):
            try:
                edited += [(edit, text) for text in _read_edited_texts(run, edit, Path(file), path)]
            except KeiError as error:
                errors.append(f"kei could not check {error}")
    texts = [text for _, text in edited]
    if run.use_model and texts:
        from kei_pipeline.app.hooks.model_queue import queue_model_checks

        queue_model_checks(run.workspace, run.event, edited)
    earlier = run.session.list_open_findings(*paths)
    if not earlier and not any(text.may_break(run.index.guards) for text in texts):
        return HookReply(user_message="\n".join(errors))
    from kei_pipeline.app.hooks.findings import report_edits

    return report_edits(run, paths, texts)._replace(user_message="\n".join(errors))


def find_edited_lines(text: str, edit: FileEdit) -> frozenset[int] | None:
    """Return the numbers of the lines that an edit changed, or None if it wrote the whole text."""
    if edit.lines is not None:
        return edit.lines
    if edit.original is not None:
        return find_changed_lines(normalize_newlines(edit.original), text)
    if edit.replacements is None:
        return None
    return frozenset(
        number
        for old, new in edit.replacements
        for number in _locate_replacement(text, normalize_newlines(old), normalize_newlines(new))
    )


def _read_edited_texts(run: HookRun, edit: FileEdit, file: Path, path: str) -> list[EditedText]:
    text = read_text(file, path) if file.exists() else normalize_newlines(edit.content or "")
    if is_generated(text):
        return []
    lines = find_edited_lines(text, edit)
    # A client may report only the whole new text, or a passage that occurs in several places.
    original = read_original(run, path)
    if original and (in_this_turn := find_changed_lines(original, hash_lines(text))):
        lines = in_this_turn if lines is None else lines & in_this_turn
    return list_edited_texts(path, blank_generated_region(text), lines, edit.replacements or ())


def _locate_replacement(text: str, old: str, new: str) -> Iterator[int]:
    """Yield the lines that a replacement changed, at every place where the text has its result."""
    changed = find_changed_lines(old, new)
    if new not in text:  # the tool tolerated other white space, so look for each line on its own
        added = {line.strip() for n, line in enumerate(new.split("\n"), 1) if n in changed} - {""}
        yield from (n for n, line in enumerate(text.split("\n"), 1) if line.strip() in added)
        return
    offset = 0
    for preceding in text.split(new)[:-1] if new else ():
        offset += preceding.count("\n")
        yield from (offset + number for number in changed)
        offset += new.count("\n")
