"""Propose a reef for a repository.

With enough history, a lane is a group of areas that change together, and its vocabulary comes from
commit messages. An area is a file, or a folder with a final slash; a file belongs to the narrowest
area that contains it. With little history, a lane is a main folder, and its vocabulary comes from
its files.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import combinations, product
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from kei_pipeline import lexicon
from kei_pipeline.check.drift.reef import extract_words
from kei_pipeline.errors import KeiError
from kei_pipeline.records import REEF_AXIS
from kei_pipeline.sources.agent_sources import AGENT_SOURCE_FOLDERS
from kei_pipeline.sources.brands.folders import BRANDS_DIR
from kei_pipeline.sources.git import read_commits
from kei_pipeline.sources.git.commits import is_git_generated_message, read_recent_commits
from kei_pipeline.sources.project import list_project_files
from kei_pipeline.sources.read_file import read_text
from kei_pipeline.text import globs
from kei_pipeline.text.words import stem
from kei_pipeline.workspace import Workspace

MAX_PROPOSED_LANES = 36
MIN_COMMITS = 50  # a shorter history says less about a project than its folders do
MAX_COMMITS = 1000
MAX_FILES_PER_COMMIT = 30  # a larger commit does not show which files belong together

# Lanes from history
SPLIT_FOLDER_SHARE = 0.08  # a folder that a larger share of the commits changes is split
MIN_AREA_COMMITS = 5  # a file or subfolder with fewer commits stays with its folder
MAX_AREAS = 300
MIN_SIMILARITY = 0.2  # the cosine similarity of two groups' commits that is needed to merge them
MAX_LANE_SHARE = 0.15  # of the commits; above this, a merge may enlarge a lane only slightly
MAX_LARGE_LANE_GROWTH = 1.1

# Vocabulary from history
MIN_WORD_COMMITS = 2
MIN_PRECISION = 0.3  # the share of the commits with a word that must change its lane
MIN_LIFT = 3  # how many times more likely a word must make its lane
HISTORY_MESSAGE_WORDS = 30
HISTORY_NAME_WORDS = 15
MAX_LANES_PER_NAME_WORD = 3

# Lanes and vocabulary from folders
MAX_FOLDER_SHARE = 0.25  # a folder with a larger share of the files is split
SAMPLED_FILES = 60
SAMPLED_CHARACTERS = 8000
FOLDER_NAME_WORDS = 100
FOLDER_TEXT_WORDS = 15

_TEST_FOLDERS = lexicon.load_word_list("check", "test_folders")
_VENDORED_FOLDERS = lexicon.load_word_list("check", "vendored_folders")
_KEI_FOLDERS = (*AGENT_SOURCE_FOLDERS, BRANDS_DIR)
_RULEBOOK_SUFFIXES = (".md", ".mdc", ".toml", ".json")  # code in `memory/` is still project code

AreaGroup = tuple[str, ...]
CommitNumbers = set[int]


class CommitSummary(NamedTuple):
    subject: str
    paths: list[str]


class ProposedLane(NamedTuple):
    main_area: str
    """The folder or file that the lane is named after."""
    areas: list[str]
    words: list[str]


def propose_project_area_map(workspace: Workspace) -> dict[str, Any] | None:
    """Return the contents for `reef.json`, or None if the project has fewer than two lanes."""
    files = _list_project_files(workspace)
    commits = _read_commit_history(workspace, set(files))
    lanes = _propose_lanes_from_history(files, commits) if len(commits) >= MIN_COMMITS else []
    if len(lanes) < 2:
        lanes = _propose_lanes_from_folders(workspace, files)
    if len(lanes) < 2:
        return None
    lanes.sort()
    names = _make_unique_lane_names([lane.main_area for lane in lanes])
    cells = list(product(REEF_AXIS, REEF_AXIS))[:: len(REEF_AXIS) ** 2 // len(lanes)]
    domains = [
        {
            "domain": name,
            "coord": ",".join(cell),
            "paths": list(map(_area_to_glob, lane.areas)),
            "vocab": " ".join({stem(word): word for word in lane.words}.values()),
        }
        for lane, name, cell in zip(lanes, names, cells, strict=False)
    ]
    return {"domains": domains}


def format_project_area_map(reef: dict[str, Any]) -> str:
    """Return a proposed reef as JSON, with one line per lane."""
    lanes = ",\n".join(f"    {json.dumps(lane, ensure_ascii=False)}" for lane in reef["domains"])
    return f'{{\n  "domains": [\n{lanes}\n  ]\n}}\n'


def _list_project_files(workspace: Workspace) -> list[str]:
    """Return the project's own files, without vendored code and the rulebook."""
    settings = workspace.settings
    sources = (*settings.rules, *settings.memory, *settings.decisions, *_KEI_FOLDERS)
    rulebook_folders = tuple(f"{source.rstrip('/')}/" for source in sources)
    return [
        path
        for path in sorted(set(list_project_files(workspace)))
        if _VENDORED_FOLDERS.isdisjoint(path.split("/"))
        if not (path.startswith(rulebook_folders) and path.endswith(_RULEBOOK_SUFFIXES))
    ]


def _read_commit_history(workspace: Workspace, files: set[str]) -> list[CommitSummary]:
    """Return the recent commits that people wrote, each with its files that still exist."""
    by_people = {commit.sha for commit in read_recent_commits(workspace.root, MAX_COMMITS)}
    commits = read_commits(workspace.root, "HEAD", 2 * MAX_COMMITS)  # includes commits by bots
    return [
        CommitSummary(commit.subject, paths)
        for commit in commits
        if commit.sha in by_people and not is_git_generated_message(commit.subject)
        if len(commit.paths) <= MAX_FILES_PER_COMMIT
        if (paths := [path for path in commit.paths if path in files])
    ]


def _make_unique_lane_names(paths: list[str]) -> list[str]:
    """Return the shortest unique suffix of each path. Lane names must differ in more than case."""
    suffixes = [
        ["/".join(parts[-count:]) for count in range(1, len(parts) + 1)]
        for parts in (path.split("/") for path in paths)
    ]
    counts = Counter(suffix.strip().casefold() for own in suffixes for suffix in own)
    names: dict[str, str] = {}
    for number, own in enumerate(suffixes, 1):
        name = next((suffix for suffix in own if counts[suffix.strip().casefold()] == 1), own[-1])
        if not name.strip() or name.strip().casefold() in names:
            name = f"{name} {number}"
        names[name.strip().casefold()] = name
    return list(names.values())


def _area_to_glob(area: str) -> str:
    return globs.escape_glob(area) + ("**" if area.endswith("/") else "")


# Lanes from history


def _propose_lanes_from_history(
    files: list[str], commits: list[CommitSummary]
) -> list[ProposedLane]:
    areas = _divide_repo_into_areas(commits)
    groups = _merge_co_changing_areas(areas, len(commits))
    busiest = sorted(groups, key=lambda group: -len(groups[group]))[:MAX_PROPOSED_LANES]
    group_by_area = {area: group for group in busiest for area in group}

    def find_group(path: str) -> AreaGroup:
        narrowest_first = reversed(_list_enclosing_areas(path))
        return next((group_by_area[a] for a in narrowest_first if a in group_by_area), ())

    vocabulary = _LaneKeywordCollector()
    for commit in commits:
        vocabulary.add_commit(commit.subject, set(map(find_group, commit.paths)))
    for path in files:
        vocabulary.add_file(path, find_group(path))
    return [
        ProposedLane(
            _choose_main_area(group, areas),
            sorted(area for area in group if find_group(f"{PurePosixPath(area).parent}/") != group),
            vocabulary.select_words(group),
        )
        for group in busiest
    ]


def _list_enclosing_areas(path: str) -> list[str]:
    """Return every area that could contain a file, widest first."""
    return [*(path[: end + 1] for end, character in enumerate(path) if character == "/"), path]


def _divide_repo_into_areas(commits: list[CommitSummary]) -> dict[str, CommitNumbers]:
    """Divide the tree into areas: small ones where commits are many, large ones elsewhere."""
    changed_in: dict[str, CommitNumbers] = defaultdict(set)
    for number, commit in enumerate(commits):
        for path in commit.paths:
            for area in _list_enclosing_areas(path):
                changed_in[area].add(number)

    def choose_area(path: str) -> str:
        chosen = ""
        for area in _list_enclosing_areas(path):
            if len(changed_in[area]) < MIN_AREA_COMMITS:
                break
            chosen = area
            if len(changed_in[area]) <= SPLIT_FOLDER_SHARE * len(commits):
                break
        return chosen

    areas: dict[str, CommitNumbers] = defaultdict(set)
    for number, commit in enumerate(commits):
        for area in filter(None, map(choose_area, commit.paths)):
            areas[area].add(number)
    return dict(sorted(areas.items(), key=lambda item: (-len(item[1]), item[0]))[:MAX_AREAS])


def _merge_co_changing_areas(
    areas: dict[str, CommitNumbers], total: int
) -> dict[AreaGroup, CommitNumbers]:
    """Cluster the areas by repeatedly merging the two groups that most often change together."""
    groups: dict[AreaGroup, CommitNumbers] = {(area,): commits for area, commits in areas.items()}

    def score(
        pairs: Iterable[tuple[AreaGroup, AreaGroup]],
    ) -> dict[tuple[AreaGroup, AreaGroup], float]:
        scores = {(a, b): _co_change_similarity(groups[a], groups[b], total) for a, b in pairs}
        return {pair: value for pair, value in scores.items() if value >= MIN_SIMILARITY}

    candidates = score(combinations(groups, 2))
    while candidates:
        a, b = max(candidates, key=candidates.__getitem__)
        groups[a + b] = groups.pop(a) | groups.pop(b)
        candidates = {pair: s for pair, s in candidates.items() if a not in pair and b not in pair}
        candidates |= score((other, a + b) for other in groups if other != a + b)
    return groups


def _co_change_similarity(a: CommitNumbers, b: CommitNumbers, total: int) -> float:
    """Return the cosine similarity, or 0 if the merged lane would be too large to be useful."""
    shared = len(a & b)
    max_size = max(MAX_LANE_SHARE * total, MAX_LARGE_LANE_GROWTH * max(len(a), len(b)))
    if len(a) + len(b) - shared > max_size:
        return 0
    return shared / math.sqrt((len(a) + 1) * (len(b) + 1))


def _choose_main_area(group: AreaGroup, areas: dict[str, CommitNumbers]) -> str:
    """Return the busiest area. Folders are preferred to files, and code to tests."""

    def score(area: str) -> float:
        commits = len(areas[area]) * (2 if area.endswith("/") else 1)
        return commits if _TEST_FOLDERS.isdisjoint(extract_words(area)) else commits / 4

    return max(group, key=score).removesuffix("/")


class _LaneKeywordCollector:
    """Counts the stems in commit subjects and file names, to find those that predict a lane."""

    def __init__(self) -> None:
        self._total_commits = 0
        self._commits_by_group: Counter[AreaGroup] = Counter()
        self._subject_stems: Counter[str] = Counter()
        self._subject_stems_by_group: dict[AreaGroup, Counter[str]] = defaultdict(Counter)
        self._name_stems_by_group: dict[AreaGroup, Counter[str]] = defaultdict(Counter)
        self._groups_by_name_stem: dict[str, set[AreaGroup]] = defaultdict(set)
        self._spellings: dict[tuple[AreaGroup, str], str] = {}

    def add_commit(self, subject: str, groups: set[AreaGroup]) -> None:
        stems = self._read_stems(subject, groups)
        self._total_commits += 1
        self._commits_by_group.update(groups)
        self._subject_stems.update(stems)
        for group in groups:
            self._subject_stems_by_group[group].update(stems)

    def add_file(self, path: str, group: AreaGroup) -> None:
        stems = self._read_stems(
            f"{PurePosixPath(path).parent} {PurePosixPath(path).stem}", {group}
        )
        self._name_stems_by_group[group].update(stems)
        for word in stems:
            self._groups_by_name_stem[word].add(group)

    def select_words(self, group: AreaGroup) -> list[str]:
        """Return the words that best predict a group, then the most common in its file names."""
        uses = self._subject_stems_by_group[group]
        base_rate = self._commits_by_group[group] / self._total_commits
        # A busy lane cannot become several times more likely, so halfway to certain is enough.
        needed = max(MIN_PRECISION, min(MIN_LIFT * base_rate, (1 + base_rate) / 2))

        def precision(word: str) -> float:
            return uses[word] / (self._subject_stems[word] + 1)  # the 1 discounts rare words

        predictive = [w for w in uses if uses[w] >= MIN_WORD_COMMITS and precision(w) >= needed]
        predictive.sort(key=lambda word: -uses[word] * precision(word))
        from_names = [
            word
            for word, _ in self._name_stems_by_group[group].most_common()
            if len(self._groups_by_name_stem[word]) <= MAX_LANES_PER_NAME_WORD
            if self._subject_stems[word] <= MIN_WORD_COMMITS or precision(word) >= MIN_PRECISION
        ]
        selected = predictive[:HISTORY_MESSAGE_WORDS] + from_names[:HISTORY_NAME_WORDS]
        return [self._spellings[group, word] for word in selected]

    def _read_stems(self, text: str, groups: set[AreaGroup]) -> list[str]:
        """Return the distinct stems of a text, and remember each group's shortest spelling of them.

        Spellings are kept per group, because unrelated words such as `ios` and `io` share a stem.
        """
        words = {stem(word): word for word in extract_words(text)}
        for group, (key, word) in product(groups, words.items()):
            shortest = self._spellings.get((group, key), word)
            self._spellings[group, key] = min(shortest, word, key=len)
        return list(words)


# Lanes from folders


def _propose_lanes_from_folders(workspace: Workspace, paths: list[str]) -> list[ProposedLane]:
    """Return a lane for each main folder with its tests. Top-level and hidden files get none."""
    paths = [path for path in paths if "/" in path and "/." not in f"/{path}"]
    folders = dict(_group_by_folder(paths, 1, max(1, MAX_FOLDER_SHARE * len(paths))))
    lanes = _attach_test_folders(folders)
    files = {lane: [path for folder in lanes[lane] for path in folders[folder]] for lane in lanes}
    largest = sorted(lanes, key=lambda lane: -len(files[lane]))[:MAX_PROPOSED_LANES]
    usage = {lane: _measure_word_usage(workspace, files[lane]) for lane in largest}
    total_usage: Counter[str] = Counter()
    for lane_usage in usage.values():
        total_usage.update(_sum_by_stem(lane_usage))
    return [
        ProposedLane(
            lane,
            [f"{folder}/" for folder in lanes[lane]],
            _select_name_words(files[lane]) + _select_distinctive_words(usage[lane], total_usage),
        )
        for lane in largest
    ]


def _group_by_folder(
    paths: list[str], depth: int, max_files: float
) -> Iterator[tuple[str, list[str]]]:
    """Group paths by their first `depth` folders. Split test folders and large folders further."""
    groups = defaultdict(list)
    for path in paths:
        groups["/".join(path.split("/")[:depth])].append(path)
    for folder, files in groups.items():
        nested = [path for path in files if path.count("/") > depth]
        is_large = len(files) > max_files and len(nested) * 2 > len(files)
        if is_large or PurePosixPath(folder).name in _TEST_FOLDERS:
            yield from _group_by_folder(nested, depth + 1, max_files)
            files = [path for path in files if path.count("/") == depth]
        if files:
            yield folder, files


def _attach_test_folders(folders: Collection[str]) -> dict[str, list[str]]:
    """Return each lane's folders. `tests/store` joins `src/store`; other tests form one lane."""
    tests = [folder for folder in folders if _TEST_FOLDERS.intersection(folder.split("/"))]
    lanes = {folder: [folder] for folder in folders if folder not in tests}
    by_name = {PurePosixPath(folder).name: folder for folder in lanes}
    for folder in tests:
        lanes.setdefault(by_name.get(PurePosixPath(folder).name, "tests"), []).append(folder)
    return lanes


def _select_name_words(files: list[str]) -> list[str]:
    """Return the most common words in file names, which commit messages tend to use too."""
    names = (PurePosixPath(path).with_suffix("").parts[1:] for path in files)
    counts = Counter(word for parts in names for word in extract_words(" ".join(parts)))
    return [word for word, _ in counts.most_common(FOLDER_NAME_WORDS) if word not in _TEST_FOLDERS]


def _measure_word_usage(workspace: Workspace, files: list[str]) -> Counter[str]:
    """Return each word's mean logarithmic count per file, in thousandths, from a sample."""
    sample = files[:: math.ceil(len(files) / SAMPLED_FILES)]
    usage: dict[str, float] = defaultdict(float)
    for path in sample:
        with suppress(KeiError):  # the file is binary, or is a link to outside the root
            text = read_text(workspace.locate(path), path)[:SAMPLED_CHARACTERS]
            for word, count in Counter(extract_words(text)).items():
                usage[word] += math.log1p(count) / len(sample)
    return Counter({word: round(1000 * mean) for word, mean in usage.items() if len(word) > 2})


def _sum_by_stem(usage: Counter[str]) -> Counter[str]:
    stems: Counter[str] = Counter()
    for word, count in usage.items():
        stems[stem(word)] += count
    return stems


def _select_distinctive_words(usage: Counter[str], total_usage: Counter[str]) -> list[str]:
    """Return the words that a lane uses much more than the others, in their most common form."""
    spellings = {stem(word): word for word, _ in reversed(usage.most_common())}
    scores = {word: count**2 / total_usage[word] for word, count in _sum_by_stem(usage).items()}
    best = sorted(scores, key=lambda word: (-scores[word], word))[:FOLDER_TEXT_WORDS]
    return [spellings[word] for word in best if spellings[word] not in _TEST_FOLDERS]
