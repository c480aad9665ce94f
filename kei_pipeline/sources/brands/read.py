"""Parse a brand's knowledge base into the records that the store keeps.

Each passage of the design bible becomes a fragment, and each brand rule becomes a rule. Every
entity is also kept in full, for navigation.
"""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from kei_pipeline.errors import KeiError
from kei_pipeline.notices import Notice
from kei_pipeline.records import (
    BrandEntity,
    Fragment,
    ParsedSource,
    Rule,
    Selector,
    Source,
    SourceFile,
)
from kei_pipeline.sources.brands.dtcg import DtcgReader, parse_dtcg_document
from kei_pipeline.sources.brands.entities import (
    BrandEntityNormalizer,
    EntityData,
    describe_entity_kind,
    find_entity_ids,
    find_referenced_entity_ids,
    find_supersede_cycles,
    find_token_reference_errors,
    iter_json_strings,
)
from kei_pipeline.sources.brands.folders import BRANDS_DIR
from kei_pipeline.sources.brands.rules import ACTIVE_STATUSES, build_brand_rule
from kei_pipeline.sources.brands.schema import (
    BIBLE_FILE,
    DESIGN_TOKENS_FOLDER,
    ENTITY_FOLDERS,
    ENTITY_LIST_FILES,
    GRAPH_FILE,
    REGISTRIES_FILE,
    SHARED_REGISTRIES_FILE,
    to_snake_case,
)
from kei_pipeline.sources.brands.vocabulary import BrandVocabulary
from kei_pipeline.text.slugs import make_unique_name
from kei_pipeline.text.tables import parse_json

_VALID_ID = re.compile(r"[^/\\]+")  # an id is also used as a file name
_MAX_TITLE_LENGTH = 160


def parse_brand_source(file: SourceFile) -> ParsedSource:
    """Parse a source from `scan_brand_folders`."""
    source = Source(file.path, "brand", file.slug, file.place, file.digest)
    return _BrandParser(source, json.loads(file.text)).parse()


def parse_brand_files(
    name: str, files: Mapping[str, str], display_path: str | None = None
) -> ParsedSource:
    """Parse a brand that is not in the workspace yet. Messages call its folder `display_path`."""
    source = Source(display_path or f"{BRANDS_DIR}/{name}", "brand", name, BRANDS_DIR, "")
    return _BrandParser(source, files).parse()


def passage_title(text: str) -> str:
    """Return the first line of a passage that has text, without heading markers."""
    first = next((line for line in text.splitlines() if line.strip("# \t")), "")
    return first.lstrip("# \t").rstrip()[:_MAX_TITLE_LENGTH]


class _BrandParser:
    def __init__(self, source: Source, files: Mapping[str, str]) -> None:
        self.source = source
        self.files = files
        self.brand = PurePosixPath(source.path).name
        self.selector = Selector(when=(("brand", (self.brand,)),))
        self.raw_entities = list(self._iter_raw_entities())
        texts = [
            self._parse_file(BIBLE_FILE, dict),
            *(raw for kind, _, raw in self.raw_entities if kind in ("rule", "passage")),
        ]
        self.vocabulary = BrandVocabulary.from_texts(iter_json_strings(texts))
        self.normalizer = BrandEntityNormalizer(
            self.brand, self.vocabulary.registries, self._path(REGISTRIES_FILE)
        )
        self.entities: dict[str, dict[str, EntityData]] = {
            kind: {} for kind in (*ENTITY_FOLDERS, *ENTITY_LIST_FILES)
        }
        """The entities by kind, and then by id."""
        self.path_by_id: dict[str, str] = {}

    def parse(self) -> ParsedSource:
        for file in (SHARED_REGISTRIES_FILE, REGISTRIES_FILE):
            self.normalizer.path = self._path(file)
            self.normalizer.add_registries(self._parse_file(file, dict))
        self.normalizer.add_new_audiences([raw for _, _, raw in self.raw_entities])
        for kind, file, raw in self.raw_entities:
            self._add_entity(kind, file, raw)
        self._add_design_tokens()
        self._add_bible_passages()
        self._check_references()
        self._add_referenced_ids()
        fragments, rules = self._make_fragments_and_rules()
        entities = tuple(self._make_entity_records())
        warnings = tuple(dict.fromkeys(self.normalizer.warnings))
        source = self.source._replace(title=self.brand, selector=self.selector, warnings=warnings)
        return ParsedSource(source, fragments, rules, entities=entities)

    def _path(self, file: str) -> str:
        return posixpath.normpath(f"{self.source.path}/{file}")

    def _parse_file(self, file: str, expected: type) -> Any:
        """Parse a JSON file as a list or a dict. A missing file is empty."""
        if file not in self.files:
            return expected()
        value = parse_json(self.files[file], self._path(file))
        if not isinstance(value, expected):
            type_name = "array" if expected is list else "object"
            raise KeiError(f"must contain a JSON {type_name}", self._path(file))
        return value

    def _iter_raw_entities(self) -> Iterator[tuple[str, str, Any]]:
        """Yield the kind, file and JSON value of each entity."""
        kind_by_folder = {folder: kind for kind, folder in ENTITY_FOLDERS.items()}
        for file in self.files:
            folder, _, name = file.rpartition("/")
            if folder in kind_by_folder and not name.startswith("_"):
                yield kind_by_folder[folder], file, self._parse_file(file, dict)
        for kind, file in ENTITY_LIST_FILES.items():
            yield from ((kind, file, item) for item in self._parse_file(file, list))

    def _add_entity(self, kind: str, file: str, raw: Any) -> None:
        self.normalizer.path = path = self._path(file)
        data = self.normalizer.normalize(kind, raw)
        if kind == "relation":
            parts = [data.get(key) for key in ("src_rule_id", "relation", "dst_rule_id")]
            if not all(parts):
                raise KeiError("a relation needs 'src_rule_id', 'dst_rule_id' and 'relation'", path)
            entity_id = " ".join(map(str, parts))
        else:
            default_id = PurePosixPath(file).stem if kind in ENTITY_FOLDERS else ""
            entity_id = data.setdefault("id", default_id)
            self._check_id(entity_id, kind, path)
        if kind == "template":
            default_file = f"templates/{entity_id}.mjml"
            if body := self.files.get(data.get("file", "")) or self.files.get(default_file):
                data["body"] = body
        self.entities[kind][entity_id] = data
        self.path_by_id[entity_id] = path

    def _check_id(self, entity_id: Any, kind: str, path: str) -> None:
        is_printable = isinstance(entity_id, str) and entity_id.isprintable()
        if not (is_printable and _VALID_ID.fullmatch(entity_id)):
            message = f"{describe_entity_kind(kind)} needs an 'id' that is a string without slashes"
            raise KeiError(message, path)
        if other_path := self.path_by_id.get(entity_id):
            raise KeiError(f"the id '{entity_id}' is also used in {other_path}", path)

    def _add_design_tokens(self) -> None:
        """Add the tokens of imported files. One that the brand already has takes the new value."""
        documents = {
            self._path(file): parse_dtcg_document(text, self._path(file))
            for file, text in sorted(self.files.items())
            if file.startswith(f"{DESIGN_TOKENS_FOLDER}/")
        }
        tokens = self.entities["token"]
        own = dict(tokens)
        reader = DtcgReader(self.brand, documents)
        for path, raw in reader.read(own):
            self.normalizer.path = path
            data = self.normalizer.normalize("token", raw)
            if earlier := own.pop(str(data.get("id")), None):
                old, new = earlier["value"], data["value"]
                if str(old["default"]).lower() != str(new["default"]).lower():
                    self.normalizer.warn(
                        f"{data['id']} is {new['default']} here, which replaces"
                        f" {old['default']} in {self.path_by_id[data['id']]}"
                    )
                value = new | {"variants": new["variants"] or old["variants"]}
                data = data | earlier | {"value": value, "dtcg_merged": True}
            else:
                self._check_id(data.get("id"), "token", path)
            tokens[data["id"]], self.path_by_id[data["id"]] = data, path
        self.normalizer.warnings += reader.warnings

    def _add_bible_passages(self) -> None:
        """Add the passages of a design bible in the folder. Its text overrides the stored text."""
        passages = self.entities["passage"]
        passage_by_ref = {passage.get("doc_ref"): passage for passage in passages.values()}
        categories = self._parse_file(BIBLE_FILE, dict).get("website") or {}
        if not isinstance(categories, dict):
            raise KeiError("'website' must be a JSON object", self._path(BIBLE_FILE))
        for category, texts in categories.items():
            for index, text in enumerate(iter_json_strings(texts)):
                ref = f"{category}[{index}]"
                new_id = f"grp_{self.brand}_{to_snake_case(category)}_{index:02}"
                passage = passage_by_ref.get(ref)
                passage = passage or passages.setdefault(new_id, {"id": new_id, "doc_ref": ref})
                passage["original_text"] = text

    def _check_references(self) -> None:
        known_ids = {*self.path_by_id, *self.entities["passage"]}
        for entities in self.entities.values():
            for entity_id, data in entities.items():
                for target in find_referenced_entity_ids(data):
                    if target not in known_ids:
                        message = f"{entity_id} refers to {target}, which does not exist"
                        self._warn(entity_id, message)
        for token_id, message in find_token_reference_errors(self.entities["token"]):
            self._warn(token_id, message)
        for cycle in find_supersede_cycles(self.entities["rule"]):
            chain = " -> ".join(cycle)
            self._warn(cycle[0], f"'supersedes' forms a cycle, so all these rules apply: {chain}")

    def _warn(self, entity_id: str, message: str) -> None:
        self.normalizer.warnings.append(Notice(self.path_by_id[entity_id], None, message))

    def _add_referenced_ids(self) -> None:
        """List in each rule the existing tokens and assets that its fields or its text name."""
        for rule in self.entities["rule"].values():
            fields = [rule.get(key) for key in ("effect", "applies_when", "rule_text")]
            ids = dict.fromkeys([*find_referenced_entity_ids(rule), *find_entity_ids(fields)])
            for key, kind in (("token_ids", "token"), ("asset_ids", "asset")):
                rule[key] = [entity_id for entity_id in ids if entity_id in self.entities[kind]]

    def _make_entity_records(self) -> Iterator[BrandEntity]:
        path = self.source.path
        for kind, entities in self.entities.items():
            yield from (
                BrandEntity(path, kind, entity_id, data) for entity_id, data in entities.items()
            )
        for name, terms in self.normalizer.registries.items():
            yield BrandEntity(path, "registry", name, terms)
        governance_types = dict.fromkeys(self._list_governance_types(), "")
        yield BrandEntity(path, "registry", "governance_types", governance_types)
        yield BrandEntity(path, "graph", "graph", {"edges": self._parse_graph_edges()})

    def _list_governance_types(self) -> list[str]:
        used = iter_json_strings(
            [r.get("governance") for r in self.entities["rule"].values()], "gov_type"
        )
        return [*self.vocabulary.governance_types, *used]

    def _parse_graph_edges(self) -> list[EntityData]:
        """Return the edges in the graph file. Malformed ones are skipped."""
        edges = self._parse_file(GRAPH_FILE, dict).get("edges")
        keys = ("src", "dst", "type")
        return [
            edge
            for edge in (edges if isinstance(edges, list) else [])
            if isinstance(edge, dict) and all(isinstance(edge.get(key), str) for key in keys)
        ]

    def _make_fragments_and_rules(self) -> tuple[tuple[Fragment, ...], tuple[Rule, ...]]:
        """Return a fragment per passage, and the rules that are not deprecated or superseded.

        A rule without a passage gets a fragment of its own.
        """
        fragments: dict[str, Fragment] = {}

        def add_fragment(section: str, text: str) -> str:
            slug = to_snake_case(section).replace("_", "-")
            name = make_unique_name(f"{self.source.slug}::{slug}", fragments)
            fragments[name] = self._make_fragment(name, text)
            return name

        fragment_names: dict[str | None, str] = {}  # by passage id, and by `doc_ref`
        for passage_id, passage in self.entities["passage"].items():
            ref = passage.get("doc_ref", passage_id)
            name = add_fragment(ref, passage.get("original_text", ""))
            fragment_names[passage_id] = fragment_names[ref] = name
        rules = []
        for rule_id, data in self.entities["rule"].items():
            if data["status"] in ACTIVE_STATUSES:
                name = (
                    fragment_names.get(data.get("group_id"))
                    or fragment_names.get(data.get("doc_ref"))
                    or add_fragment(rule_id, data["rule_text"])
                )
                rules.append(build_brand_rule(data, self.brand, self.source.path, name))
        return tuple(fragments.values()), tuple(rules)

    def _make_fragment(self, name: str, text: str) -> Fragment:
        body = text.strip("\n")
        heading = passage_title(body) if body.startswith("#") else ""
        return Fragment(
            name=name,
            source=self.source.path,
            line=1,
            heading=heading,
            body=body.partition("\n")[2].strip("\n") if heading else body,
            body_line=1,
            selector=self.selector,
            kind="brand",
        )
