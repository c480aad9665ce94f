"""Try a guard on the text that the workspace already accepts."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from kei_pipeline.check.targets import target_of
from kei_pipeline.errors import KeiError
from kei_pipeline.records import Facts, Rule
from kei_pipeline.rulebook.guards.file import GUARDS_FILE
from kei_pipeline.rulebook.guards.guard import Guard
from kei_pipeline.rulebook.guards.matching import excerpt, hits
from kei_pipeline.rulebook.guards.texts import Text
from kei_pipeline.rulebook.selectors import applies
from kei_pipeline.sources.files import read_text
from kei_pipeline.sources.git import run_git
from kei_pipeline.sources.globs import matching_files
from kei_pipeline.stamps import digest
from kei_pipeline.store import Store
from kei_pipeline.store.sources import all_sources, recent_commits
from kei_pipeline.text import counted
from kei_pipeline.workspace import Workspace

MIN_HITS = 3
MAX_SHARE_OF_LINES = 0.01
MAX_SHARE_OF_COMMITS = 0.2

_SAMPLE_FILES, _SAMPLE_COMMITS, _SAMPLE_CHARACTERS = 300, 200, 50_000


class AcceptedText:
    """A sample of the workspace's documents, code and commit messages, read on first use."""

    def __init__(self, store: Store, workspace: Workspace) -> None:
        self._workspace = workspace
        # Rule files quote what they forbid, and so does all that is written from them.
        self._rule_files = {*all_sources(store), GUARDS_FILE, "CLAUDE.md", "AGENTS.md", "GEMINI.md"}
        self._commits = recent_commits(store, _SAMPLE_COMMITS)

    def refuse_noise(self, guard: Guard, rule: Rule) -> None:
        """Raise a `KeiError`, with examples, if the guard fires often where its rule applies."""
        for kind in ("prose", "code", "commit"):
            texts = [
                text
                for path, text in self._texts
                if text.kind == kind
                and guard.reads(kind, text.language)
                and applies(rule.selector, Facts(path))[0] != "no"
            ]
            found = [text.text[a:b] for text in texts for a, b in _places(guard, text)]
            if kind == "commit":
                size, unit, share = len(texts), "commit message", MAX_SHARE_OF_COMMITS
            else:
                size, unit, share = sum(map(_size, texts)), "line", MAX_SHARE_OF_LINES
            if len(found) >= MIN_HITS and len(found) > size * share:
                accepted = counted(size, f"accepted {unit}")
                raise KeiError(
                    f"it is noisy: it fires {len(found):,} times in {accepted}, such as on "
                    + ", ".join(map(excerpt, found[:MIN_HITS]))
                )

    @cached_property
    def _texts(self) -> list[tuple[str | None, Text]]:
        messages = (f"{commit.subject}\n\n{commit.body}".strip() for commit in self._commits)
        return [*self._files(), *((None, Text(message, "commit")) for message in messages)]

    def _files(self) -> Iterator[tuple[str, Text]]:
        workspace = self._workspace
        named = {workspace.relative(file) for file in self._listed()} - self._rule_files
        shown = [path for path in named if not any(p.startswith(".") for p in path.split("/"))]
        for path in sorted(shown, key=digest)[:_SAMPLE_FILES]:  # an even, repeatable sample
            with suppress(KeiError):  # a picture, say
                text = read_text(workspace.locate(path), path)[:_SAMPLE_CHARACTERS]
                target = target_of(path, text)
                yield path, Text(text, target.kind, target.language)

    def _listed(self) -> list[Path]:
        root = self._workspace.root
        files = matching_files(root, [*self._workspace.settings.check_paths, "README*"])
        with suppress(KeiError):  # not a git repository
            tracked = run_git(root, "ls-files", "-z").decode(errors="ignore").split("\0")
            files += [root / path for path in tracked if path]
        return files


def _places(guard: Guard, text: Text) -> list[tuple[int, int]]:
    """Each hit with a few words round it. A commit message counts once."""
    found = hits(guard, text)[: 1 if text.kind == "commit" else None]
    lines = (text.lines.around(hit.start, hit.end) for hit in found)
    return [
        (max(first, hit.start - 30), min(last, hit.end + 30))
        for hit, (first, last) in zip(found, lines, strict=True)
    ]


def _size(text: Text) -> int:
    return sum(1 for line in text.text.split("\n") if line.strip())
