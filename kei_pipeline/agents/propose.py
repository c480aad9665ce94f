"""Propose `rule_blocks` for agents, each entry with its reason.

It goes by words alone: those of an agent's name, description and role, against the names and
texts of the rulebook's files. A proposal is a starting point for a person to read.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from kei_pipeline.agents.assembly import Agent, Assembler
from kei_pipeline.agents.catalog import Catalog
from kei_pipeline.agents.subjects import Contents, Subjects, stems
from kei_pipeline.outputs.files import rewrite_text
from kei_pipeline.records import Fragment
from kei_pipeline.sources.files import read_text
from kei_pipeline.sources.kit import read_kit
from kei_pipeline.store import Store
from kei_pipeline.workspace import Workspace

_FOR_EVERYONE = {"common", "shared", "general", "core", "base", "global", "all"}
_LINK = re.compile(r"\]\(([^()\s#]{1,300})[)#]")
_LONG_ROLE = 100  # significant words; a shorter role says too little to rank files by
_DWELT_ON = 5  # mentions

Sources = dict[str, list[Fragment]]
"""Fragments by their source's slug."""


class Proposal(NamedTuple):
    agent: str
    manifest: str
    entry: str
    reason: str


def proposals(store: Store, workspace: Workspace) -> list[Proposal]:
    """From its role, for an agent that selects nothing; and the `CLAUDE.md` that any would lack."""
    settings = workspace.settings
    catalog = Catalog(store, share_personal=settings.export_personal)
    assembled = Assembler(read_kit(workspace), catalog, settings.rule_blocks).assemble_all()
    contents = Contents(
        {
            catalog.sources[path].slug: "\n".join(
                fragment.markdown for fragment in catalog.of_source(path)
            )
            for path in catalog.names
        }
    )
    return [
        Proposal(agent.manifest.name, agent.manifest.path, entry, reason)
        for agent in assembled.agents
        for entry, reason in _proposed(agent, catalog, contents).items()
    ]


def accept(workspace: Workspace, accepted: Iterable[Proposal]) -> None:
    """Add entries to their manifests, with each reason as a comment."""
    import tomlkit
    from tomlkit.items import Array

    for path, group in groupby(sorted(accepted, key=lambda p: p.manifest), lambda p: p.manifest):
        file = workspace.locate(path)
        document = tomlkit.parse(read_text(file, path))
        entries = document.get("rule_blocks", [])
        if not isinstance(entries, Array):  # an array stays, with the comments in it
            entries = tomlkit.item([entries] if isinstance(entries, str) else [])
        written = entries.as_string()
        for proposal in group:
            entries.add_line(proposal.entry, indent="    ", comment=proposal.reason)
        if "\n" not in written:
            entries.add_line(indent="")
        document["rule_blocks"] = entries
        rewrite_text(file, tomlkit.dumps(document))


def _proposed(agent: Agent, catalog: Catalog, contents: Contents) -> dict[str, str]:
    manifest = agent.manifest
    settled = {choice.item.name for choice in (*agent.pack.taken, *agent.pack.left_out)}
    in_claude_md = {fragment.source for fragment in catalog.claude_md}
    open_to_it = {
        source.slug: catalog.of_source(path)
        for path, source in catalog.sources.items()
        if path in catalog.names and path not in catalog.withheld
        if any(fragment.name not in settled for fragment in catalog.of_source(path))
    }
    found: dict[str, str] = {}
    if "rule_blocks" not in manifest.stated:
        others = {s: f for s, f in open_to_it.items() if f[0].source not in in_claude_md}
        found |= _from_role(Subjects.of(manifest), others, contents)
    if agent.omits_claude_md or (found and manifest.omit_claude_md is None):
        reason = "it selects rules, so Claude Code no longer gives it CLAUDE.md"
        found |= {f"{s}::*": reason for s, f in open_to_it.items() if f[0].source in in_claude_md}
    return found


def _from_role(subjects: Subjects, sources: Sources, contents: Contents) -> dict[str, str]:
    """A folder such as `python/` is taken whole or not at all, and so is a file outside one."""
    folders = {slug: folder for slug in sources if (folder := _folder_of(slug))}
    scoped = {folder for slug, folder in folders.items() if sources[slug][0].selector.paths}
    chosen = _folders(subjects, dict.fromkeys(folders.values()), scoped)
    for slug, reason in _namesakes(subjects, sources):
        if folders.get(slug) in scoped:  # `python/fastapi` brings Python to a FastAPI reviewer
            chosen.setdefault(folders[slug], reason)
    near = contents.nearest(subjects) if subjects.mentions.total() > _LONG_ROLE else sources
    found: dict[str, str] = {}
    for slug, fragments in sources.items():
        if slug not in folders:
            found |= _from_file(subjects, slug, fragments, is_near=slug in near)
        elif folders[slug] in chosen:
            found[f"{folders[slug]}/*"] = chosen[folders[slug]]
    taken = [slug for slug in sources if f"{slug}::*" in found or folders.get(slug) in chosen]
    loose = {fragments[0].source: s for s, fragments in sources.items() if s not in folders}
    for slug in taken:
        for path in _linked_from(sources[slug][0]):
            if path in loose:
                found.setdefault(f"{loose[path]}::*", f"{slug} opens with a link to it")
    return found


def _folder_of(slug: str) -> str:
    """The outermost folder that is for some agents only; empty if there is none."""
    folders = slug.split("/")[:-1]
    depth = next((n for n, name in enumerate(folders, 1) if name.lower() not in _FOR_EVERYONE), 0)
    return "/".join(folders[:depth])


def _folders(subjects: Subjects, folders: Iterable[str], scoped: set[str]) -> dict[str, str]:
    """Those that the agent names, or else the one language that its role dwells on."""
    names = {folder: folder.rpartition("/")[2] for folder in folders}
    named = {f: why for f, name in names.items() if (why := subjects.reason(name, by_role=False))}
    times = Counter({folder: subjects.times(names[folder]) for folder in scoped})
    for folder, most in () if named else times.most_common(1):
        if most >= _DWELT_ON and 4 * most >= 3 * times.total():
            return {folder: f"its role speaks of {names[folder]} {most} times"}
    return named


def _namesakes(subjects: Subjects, slugs: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The files that an agent is named after, unless other folders have a file of that name."""
    names = {slug: slug.rpartition("/")[2] for slug in slugs}
    counts = Counter(names.values())
    for slug, name in names.items():
        if counts[name] == 1 and stems(name) and subjects.name.issuperset(stems(name)):
            yield slug, subjects.reason(name, by_role=False)


def _from_file(
    subjects: Subjects, slug: str, fragments: list[Fragment], *, is_near: bool
) -> Iterator[tuple[str, str]]:
    """A word in passing is not enough: `performance.md` may be about something else."""
    stem, everywhere = slug.rpartition("/")[2], not fragments[0].selector.paths
    if not is_near and not subjects.foremost.issuperset(stems(stem)):
        return
    if reason := subjects.reason(stem, by_role=everywhere):
        yield f"{slug}::*", reason
    elif everywhere:
        for fragment in fragments:
            if subjects.name.intersection(stems(fragment.heading)) and (
                reason := subjects.reason(fragment.heading, by_role=False)
            ):
                yield fragment.name, reason


def _linked_from(first: Fragment) -> list[str]:
    """What a file says, above its first section, that it builds on."""
    links = [] if first.heading else _LINK.findall(first.body)
    return [posixpath.normpath(f"{posixpath.dirname(first.source) or '.'}/{to}") for to in links]
