"""Read the rule files in the copies of the shared rulebooks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kei_pipeline.errors import KeiError
from kei_pipeline.notices import Notice
from kei_pipeline.records import RuleOverride, Selector, SourceFile
from kei_pipeline.roots import SHARED_FOLDER
from kei_pipeline.sources.file_set import SourceFileSet, make_selector_for_folder
from kei_pipeline.sources.scan_problems import ScanProblems
from kei_pipeline.sources.shared.lock import LockedRulebook, find_copy_problems, read_lock
from kei_pipeline.sources.tool_paths import get_rule_scope_folder
from kei_pipeline.workspace import Workspace


def read_copies(workspace: Workspace, problems: ScanProblems) -> Iterator[SourceFile]:
    settings = workspace.settings
    try:
        lock = read_lock(workspace)
        for wanted in settings.extends:
            for error in find_copy_problems(workspace, wanted, lock.get(wanted.name)):
                problems.add_absent(wanted.folder, Notice.from_error(error))
            if wanted.name in lock:
                yield from read_copy(workspace, lock[wanted.name], problems, settings.overrides)
    except KeiError as error:
        problems.add_absent(SHARED_FOLDER, Notice.from_error(error))


def read_copy(
    workspace: Workspace,
    locked: LockedRulebook,
    problems: ScanProblems,
    overrides: Sequence[RuleOverride] = (),
) -> Iterator[SourceFile]:
    """Read a copy as a workspace of its own, so that no link or import can leave it."""
    name, folder = locked.origin.name, locked.origin.folder
    copy = Workspace(workspace.locate(folder))
    sources = SourceFileSet(copy, inner_problems := ScanProblems(copy))
    for path, slug in locked.sources.items():
        if copy.permits(file := copy.absolute(path)) and file.exists():
            scope = make_selector_for_folder(get_rule_scope_folder(path))
            scope = Selector(locked.scopes[path]) if path in locked.scopes else scope
            sources.read(file, "rule", slug, folder, scope)
    sources.follow_imports(personal=False)
    sources.propagate_scopes()
    for warning in inner_problems.warnings:
        problems.add_absent(folder, replace(warning, path=f"{folder}/{warning.path}"))
    own = tuple(each for each in overrides if each.rule.startswith(f"{name}/"))
    for source in sources.files.values():
        yield source._replace(
            path=f"{folder}/{source.path}",
            slug=f"{name}/{source.slug}",
            imports=tuple((line, f"{folder}/{path}") for line, path in source.imports),
            overrides=own,
        )
