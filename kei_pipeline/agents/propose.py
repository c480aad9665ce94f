"""Propose `rule_blocks` entries for agents, each with a reason.

No model is used. The words of an agent's name, description and role are compared with the names
and texts of the rule files, so a proposal is only a starting point for the user to review.
"""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from kei_pipeline import lexicon
from kei_pipeline.agents.assembly import AgentAssembler, AssembledAgent
from kei_pipeline.agents.manifest import AgentManifest
from kei_pipeline.agents.selection import FragmentCatalog
from kei_pipeline.outputs.filesystem import write_user_file
from kei_pipeline.records import Fragment
from kei_pipeline.sources.agent_sources import read_agent_sources
from kei_pipeline.sources.read_file import read_text
from kei_pipeline.store import Store
from kei_pipeline.text.words import STOP_WORDS, split_words, stem
from kei_pipeline.workspace import Workspace

_IGNORED_WORDS = STOP_WORDS | lexicon.load_word_list("agent_topics", "filler_words")
_SHARED_FOLDERS = lexicon.load_word_list("agent_topics", "shared_folders")
_SPELLINGS: dict[str, str] = lexicon.load_toml("agent_topics")["spellings"]
_SYNONYMS: dict[str, str] = lexicon.load_toml("agent_topics")["synonyms"]

_FENCE_LANGUAGE_OR_SUFFIX = re.compile(r"```\w+|(?<=\w)\.[a-z]{1,4}\b")
_MARKDOWN_LINK = re.compile(r"\]\(([^()\s#]{1,300})[)#]")

_MIN_TOPIC_MENTIONS = 3  # for a word in a heading of the role to count as a topic
_MIN_LANGUAGE_MENTIONS = 5  # for the role alone to select the folder of a language
_MIN_ROLE_WORDS = 100  # a shorter role says too little to rank files by
_MIN_SIMILAR_FILES = 5

_FragmentsBySlug = dict[str, list[Fragment]]


class RuleBlockProposal(NamedTuple):
    agent: str
    manifest: str
    entry: str
    reason: str


class _AgentTopics(NamedTuple):
    """The word stems that say what an agent is about."""

    name: set[str]
    description: set[str]
    role: set[str]
    """Stems from the first line of the role, and from its headings if they are frequent."""
    role_counts: Counter[str]
    primary: set[str]
    """The stems of the name, and the first few of the description."""

    @classmethod
    def from_manifest(cls, manifest: AgentManifest) -> "_AgentTopics":
        counts = Counter(_topic_stems(_FENCE_LANGUAGE_OR_SUFFIX.sub(" ", manifest.role)))
        headings = " ".join(re.findall(r"^#+ (.*)", manifest.role, re.MULTILINE))
        first_line = manifest.role.strip().partition("\n")[0]
        role = {each for each in _topic_stems(headings) if counts[each] >= _MIN_TOPIC_MENTIONS}
        role.update(_topic_stems(first_line)[:40])
        name, description = set(_topic_stems(manifest.name)), _topic_stems(manifest.description)
        return cls(name, set(description), role, counts, name.union(description[:4]))

    def explain_match(self, topic: str, *, use_role: bool = False) -> str:
        """Say which part of the manifest has every word of a topic, or return "" if none has."""
        stems = set(_topic_stems(topic))
        parts = {"name": self.name, "description": self.name | self.description}
        if use_role:
            parts["role"] = self.name | self.description | self.role
        for part, known in parts.items():
            if stems and stems <= known:
                return f"its {part} mentions {re.sub(r'[-_]+', ' ', topic)}"
        return ""

    def count_in_role(self, topic: str) -> int:
        return min((self.role_counts[each] for each in _topic_stems(topic)), default=0)


class _TfidfIndex:
    """Ranks named texts by their TF-IDF similarity to a query."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts

    def find_most_similar(self, stem_counts: Counter[str]) -> set[str]:
        """Return the names of the most similar tenth of the texts."""
        query = {term: 1 + math.log(count) for term, count in stem_counts.items()}
        scores = {
            name: sum(query[term] * weights[term] for term in query.keys() & weights.keys())
            for name, weights in self._compute_weights.items()
        }
        ranked = sorted(scores, key=lambda name: (-round(scores[name], 9), name))
        return set(ranked[: max(_MIN_SIMILAR_FILES, len(ranked) // 10)])

    @cached_property
    def _compute_weights(self) -> dict[str, dict[str, float]]:
        """The unit vector of each text, multiplied by IDF again so that a query need not be."""
        counts = {name: Counter(_topic_stems(text)) for name, text in self._texts.items()}
        texts_per_term = Counter(term for terms in counts.values() for term in terms)
        idf = {term: math.log(len(counts) / texts) for term, texts in texts_per_term.items()}
        weights = {}
        for name, terms in counts.items():
            vector = {term: (1 + math.log(count)) * idf[term] for term, count in terms.items()}
            length = math.hypot(*vector.values()) or 1
            weights[name] = {term: value * idf[term] / length for term, value in vector.items()}
        return weights


def propose_rule_blocks(store: Store, workspace: Workspace) -> list[RuleBlockProposal]:
    """Propose rules for each agent with no `rule_blocks`, and `CLAUDE.md` for any that lacks it."""
    settings = workspace.settings
    catalog = FragmentCatalog(store, share_personal=settings.export_personal)
    assembler = AgentAssembler(workspace, read_agent_sources(workspace), catalog)
    texts = {
        catalog.sources[path].slug: "\n".join(each.markdown for each in catalog.get_fragments(path))
        for path in catalog.names_by_source
    }
    index = _TfidfIndex(texts)
    return [
        RuleBlockProposal(agent.manifest.name, agent.manifest.path, entry, reason)
        for agent in assembler.assemble_all().agents
        for entry, reason in _propose_rules_for_agent(agent, catalog, index).items()
    ]


def add_rule_blocks_to_manifests(
    workspace: Workspace, proposals: Iterable[RuleBlockProposal]
) -> None:
    """Add each entry to its manifest, with the reason as a comment."""
    import tomlkit
    from tomlkit.items import Array

    by_manifest = defaultdict(list)
    for proposal in proposals:
        by_manifest[proposal.manifest].append(proposal)
    for path, additions in by_manifest.items():
        file = workspace.locate(path)
        document = tomlkit.parse(read_text(file, path))
        entries = document.get("rule_blocks", [])
        if not isinstance(entries, Array):  # an existing array is reused, to keep its comments
            entries = tomlkit.item([entries] if isinstance(entries, str) else [])
        was_one_line = "\n" not in entries.as_string()
        for proposal in additions:
            entries.add_line(proposal.entry, indent="    ", comment=proposal.reason)
        if was_one_line:
            entries.add_line(indent="")
        document["rule_blocks"] = entries
        write_user_file(file, tomlkit.dumps(document))


def _propose_rules_for_agent(
    agent: AssembledAgent, catalog: FragmentCatalog, index: _TfidfIndex
) -> dict[str, str]:
    """Return the reason for each proposed entry."""
    manifest = agent.manifest
    decided = {choice.item.name for choice in (*agent.pack.taken, *agent.pack.left_out)}
    claude_md_paths = {fragment.source for fragment in catalog.claude_md_fragments}
    claude_md_slugs, candidates = [], {}
    for path, source in catalog.sources.items():
        fragments = catalog.get_fragments(path)
        if path in catalog.private_sources or all(each.name in decided for each in fragments):
            continue
        if path in claude_md_paths:
            claude_md_slugs.append(source.slug)
        else:
            candidates[source.slug] = fragments

    reasons: dict[str, str] = {}
    if "rule_blocks" not in manifest.given_keys:
        reasons = _propose_rules_by_topic(_AgentTopics.from_manifest(manifest), candidates, index)
    if agent.omits_claude_md or (reasons and manifest.omit_claude_md is None):
        reason = "it selects rules, so Claude Code no longer gives it CLAUDE.md"
        reasons |= {f"{slug}::*": reason for slug in claude_md_slugs}
    return reasons


def _propose_rules_by_topic(
    topics: _AgentTopics, files: _FragmentsBySlug, index: _TfidfIndex
) -> dict[str, str]:
    """Propose topic folders such as `python/` as a whole, and other files one by one."""
    folder_by_slug = {slug: folder for slug in files if (folder := _find_topic_folder(slug))}
    scoped = {folder for slug, folder in folder_by_slug.items() if files[slug][0].selector.paths}
    folders = _choose_topic_folders(topics, dict.fromkeys(folder_by_slug.values()), scoped)
    for slug, reason in _find_files_named_like_agent(topics, files):
        if folder_by_slug.get(slug) in scoped:  # `python/fastapi` gives a FastAPI agent `python/`
            folders.setdefault(folder_by_slug[slug], reason)

    can_rank = topics.role_counts.total() > _MIN_ROLE_WORDS
    similar = index.find_most_similar(topics.role_counts) if can_rank else files
    reasons: dict[str, str] = {}
    for slug, fragments in files.items():
        if slug not in folder_by_slug:
            reasons |= _propose_rules_from_file(topics, slug, fragments, is_similar=slug in similar)
        elif (folder := folder_by_slug[slug]) in folders:
            reasons[f"{folder}/*"] = folders[folder]

    # Add the general files that the proposed ones say they extend.
    proposed = [s for s in files if f"{s}::*" in reasons or folder_by_slug.get(s) in folders]
    slug_by_path = {files[slug][0].source: slug for slug in files if slug not in folder_by_slug}
    for slug in proposed:
        for path in _find_preamble_links(files[slug][0]):
            if path in slug_by_path:
                reasons.setdefault(f"{slug_by_path[path]}::*", f"{slug} opens with a link to it")
    return reasons


def _find_topic_folder(slug: str) -> str:
    """Return the outermost folder of a slug that is not for all agents, or "" if there is none."""
    folders = slug.split("/")[:-1]
    for depth, name in enumerate(folders, 1):
        if name.lower() not in _SHARED_FOLDERS:
            return "/".join(folders[:depth])
    return ""


def _choose_topic_folders(
    topics: _AgentTopics, folders: Iterable[str], scoped: set[str]
) -> dict[str, str]:
    """Choose the folders that the agent names, or else the language that dominates its role."""
    names = {folder: posixpath.basename(folder) for folder in folders}
    reasons = {folder: why for folder in names if (why := topics.explain_match(names[folder]))}
    if reasons or not scoped:
        return reasons
    mentions = Counter({folder: topics.count_in_role(names[folder]) for folder in scoped})
    folder, count = mentions.most_common(1)[0]
    if count >= _MIN_LANGUAGE_MENTIONS and count >= 0.75 * mentions.total():
        return {folder: f"its role mentions {names[folder]} {count} times"}
    return {}


def _find_files_named_like_agent(
    topics: _AgentTopics, slugs: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """Yield each file that the agent is named after, unless its name occurs in several folders."""
    names = {slug: posixpath.basename(slug) for slug in slugs}
    counts = Counter(names.values())
    for slug, name in names.items():
        if counts[name] == 1 and (stems := _topic_stems(name)) and topics.name.issuperset(stems):
            yield slug, topics.explain_match(name)


def _propose_rules_from_file(
    topics: _AgentTopics, slug: str, fragments: list[Fragment], *, is_similar: bool
) -> Iterator[tuple[str, str]]:
    """Yield an entry and a reason for the whole file, or else for its matching sections."""
    name, is_unscoped = posixpath.basename(slug), not fragments[0].selector.paths
    # One shared word is not enough: `performance.md` may be about something else.
    if not is_similar and not topics.primary.issuperset(_topic_stems(name)):
        return
    if reason := topics.explain_match(name, use_role=is_unscoped):
        yield f"{slug}::*", reason
    elif is_unscoped:
        for fragment in fragments:
            in_name = topics.name.intersection(_topic_stems(fragment.heading))
            if in_name and (reason := topics.explain_match(fragment.heading)):
                yield fragment.name, reason


def _find_preamble_links(first: Fragment) -> list[str]:
    """Return the paths that a file links to above its first section."""
    links = [] if first.heading else _MARKDOWN_LINK.findall(first.body)
    folder = posixpath.dirname(first.source) or "."
    return [posixpath.normpath(f"{folder}/{link}") for link in links]


def _topic_stems(text: str) -> list[str]:
    """Return the stems of the words that can name a topic, with synonyms merged."""
    text = text.lower()
    for spelling, word in _SPELLINGS.items():
        text = text.replace(spelling, f" {word} ")
    words = (word for word in split_words(text) if word not in _IGNORED_WORDS)
    return [stem(_SYNONYMS.get(word, word)) for word in words if not word.isdigit()]
