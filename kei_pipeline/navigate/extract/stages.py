"""Ask a model about each passage, and turn its replies into validated entities.

There are three stages: primitive tokens, then the catalogue of things that use them, and then the
rules that refer to both. A request is about several passages, but each has its own answer, so
editing a passage costs three requests and does not change the answers about other passages.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.llm.parallel import parallel_map
from kei_pipeline.llm.providers import (
    TEXT_ONLY_PROVIDERS,
    CompletionRequest,
    ModelReply,
    StrongModel,
)
from kei_pipeline.navigate.extract import replies
from kei_pipeline.navigate.extract.merge import MergedIds, merge_duplicate_design_tokens
from kei_pipeline.navigate.extract.prompts import build_extraction_prompt
from kei_pipeline.navigate.extract.record import (
    EXTRACTION_STAGES,
    BrandBuildRecord,
    ExtractionStageAnswer,
    PassageExtractionRecord,
    assign_stable_ids,
    format_validation_error,
    make_entity_id,
    make_entity_slug,
    replace_ids_in_json,
)
from kei_pipeline.outputs.filesystem import write_file
from kei_pipeline.records import ProgressCallback
from kei_pipeline.sources.brands.bibles import BiblePassage
from kei_pipeline.sources.brands.entities import (
    BrandEntityNormalizer,
    EntityData,
    find_referenced_entity_ids,
    get_entity_id_prefix,
)
from kei_pipeline.sources.brands.schema import (
    KIND_BY_ID_PREFIX,
    NEW_TERM_PREFIX,
    REGISTRY_BY_FIELD,
)
from kei_pipeline.sources.brands.vocabulary import BrandVocabulary, is_health_care_term
from kei_pipeline.sources.read_file import read_json

# The rules of this much text fit well within a model's longest answer.
_MAX_BATCH_CHARACTERS = 5000
_MAX_BATCH_PASSAGES = 12

_REPLY_MODELS: dict[str, type[BaseModel]] = {
    "primitives": replies.Primitives,
    "catalogue": replies.Catalogue,
    "rules": replies.Rules,
}
_ID_PREFIX_BY_REPLY_LIST = {
    "primitives": "tok",
    "semantic_tokens": "tok",
    "assets": "ast",
    "asset_groups": "agr",
    "classes": "sub",
    "templates": "tpl",
    "template_groups": "tgr",
    "rules": "rule",
}


@dataclass(frozen=True)
class _BatchRequest:
    request: CompletionRequest
    doc_refs: list[str]


@dataclass(frozen=True)
class CachingModelClient:
    """Sends requests to a model in parallel, and caches each valid reply as soon as it arrives."""

    model: StrongModel
    cache_dir: Path
    force: bool
    """Whether to ignore the cached and recorded replies."""
    concurrency: int
    progress: ProgressCallback

    @property
    def label(self) -> str:
        """The model's name for `build.json`, without a user's own command line or folder."""
        provider = self.model.name.partition(":")[0]
        return provider if provider in TEXT_ONLY_PROVIDERS else self.model.name

    def ask(
        self, batches: Sequence[_BatchRequest], reply_model: type[BaseModel]
    ) -> dict[str, ModelReply]:
        """Return a reply per passage, by `doc_ref`. An answered one has a `reply_model` as data."""
        ask_one = partial(self._ask_one, reply_model=reply_model)
        results = parallel_map(
            ask_one, batches, self.concurrency, self.progress, attrgetter("request.name")
        )
        return {doc_ref: reply for result in results for doc_ref, reply in result.items()}

    def _ask_one(self, batch: _BatchRequest, reply_model: type[BaseModel]) -> dict[str, ModelReply]:
        cache_file = self.cache_dir / f"{digest(self.model.name, batch.request.full_text)}.json"
        if not self.force:
            with suppress(KeiError):  # the file is missing or damaged
                cached = _split_reply(read_json(cache_file, cache_file.name), batch, reply_model)
                if _are_all_answered(cached):
                    return cached
        (reply,) = self.model.ask([batch.request])
        if reply.status != "answered":
            return dict.fromkeys(batch.doc_refs, reply)
        by_passage = _split_reply(reply.data, batch, reply_model)
        if _are_all_answered(by_passage):
            write_file(cache_file, json.dumps(reply.data))
        return by_passage


def _split_reply(
    data: Any, batch: _BatchRequest, reply_model: type[BaseModel]
) -> dict[str, ModelReply]:
    """Validate the answer about each passage separately, so that a mistake costs only that one."""
    try:
        # Parsing from text also rejects what could not be saved, such as an unpaired surrogate.
        parts = replies.BatchReply.model_validate_json(json.dumps(data)).passages
    except ValidationError as error:
        return dict.fromkeys(batch.doc_refs, _reject_answer(error))
    by_passage = dict.fromkeys(
        batch.doc_refs, ModelReply("failed", reason="the answer leaves it out")
    )
    for part in parts:
        if part.ref in by_passage:
            try:
                answer = reply_model.model_validate(part.model_extra)
                by_passage[part.ref] = ModelReply("answered", data=answer)
            except ValidationError as error:
                by_passage[part.ref] = _reject_answer(error)
    return by_passage


def _reject_answer(error: ValidationError) -> ModelReply:
    reason = f"the answer does not match the schema: {format_validation_error(error)}"
    return ModelReply("failed", reason=reason)


def _are_all_answered(by_passage: Mapping[str, ModelReply]) -> bool:
    return all(reply.status == "answered" for reply in by_passage.values())


def _split_into_batches(passages: Sequence[BiblePassage]) -> list[list[BiblePassage]]:
    """Group consecutive passages. One that is longer than the limit is a batch of its own."""
    batches: list[list[BiblePassage]] = []
    size = 0
    for passage in passages:
        size += len(passage.text)
        if not batches or size > _MAX_BATCH_CHARACTERS or len(batches[-1]) == _MAX_BATCH_PASSAGES:
            batches.append([])
            size = len(passage.text)
        batches[-1].append(passage)
    return batches


@dataclass
class ExtractionStageRunner:
    """Asks for the answers that a build record lacks, and updates the record in place."""

    brand: str
    passages: Sequence[BiblePassage]
    record: BrandBuildRecord
    model: CachingModelClient
    registered: Mapping[str, Collection[str]]
    """The terms in the registries files, by registry."""
    extracted: list[str] = field(default_factory=list)
    """The `doc_ref` of the passage of each new answer."""
    failures: dict[str, str] = field(default_factory=dict)
    """The reason for each failure, by `doc_ref`."""
    pending: list[str] = field(default_factory=list)
    """The answers that have not arrived yet. The next stage cannot start without them."""

    def run(self) -> None:
        for stage in EXTRACTION_STAGES:
            if not self.pending:
                self._run_stage(stage)

    def _run_stage(self, stage: str) -> None:
        records = self.record.passages
        earlier_stages = EXTRACTION_STAGES[: EXTRACTION_STAGES.index(stage)]
        known = [entity for record in records for entity in record.iter_entities(*earlier_stages)]
        known_ids = {entity["id"] for entity in known}
        stale = [
            passage
            for passage, record in zip(self.passages, records, strict=True)
            if passage.doc_ref not in self.failures and self._is_stale(record, stage, known_ids)
        ]
        requests = [
            self._build_request(stage, batch, known) for batch in _split_into_batches(stale)
        ]
        taken = {e["id"] for record in records for e in record.iter_entities(*EXTRACTION_STAGES)}
        taken |= {record.whole_id for record in records}
        for doc_ref, reply in self.model.ask(requests, _REPLY_MODELS[stage]).items():
            if reply.status == "failed":
                self.failures[doc_ref] = reply.reason
            elif reply.status == "answered":
                self._save_answer(stage, self._records[doc_ref], reply.data, known, taken)
                self.extracted.append(doc_ref)
            elif reply.reason not in self.pending:
                self.pending.append(reply.reason)

    def _is_stale(self, record: PassageExtractionRecord, stage: str, known_ids: set[str]) -> bool:
        if self.model.force or not record.has_current_answer(stage):
            return True
        return not known_ids.issuperset(record.answers[stage].needs)

    @cached_property
    def _records(self) -> dict[str, PassageExtractionRecord]:
        return {record.doc_ref: record for record in self.record.passages}

    @cached_property
    def _vocabulary(self) -> BrandVocabulary:
        return BrandVocabulary.from_texts(passage.text for passage in self.passages)

    @property
    def _registries(self) -> dict[str, list[str]]:
        registries = {}
        for name, core in self._vocabulary.registries.items():
            terms = [*core, *self.record.discovered.get(name, ()), *self.registered[name]]
            registries[name] = list(dict.fromkeys(terms))
        return registries

    def _build_request(
        self, stage: str, batch: Sequence[BiblePassage], known: list[EntityData]
    ) -> _BatchRequest:
        doc_refs = [passage.doc_ref for passage in batch]
        tokens, _ = _merge_known_tokens(known, [self._records[ref] for ref in doc_refs])
        listed = [
            *tokens,
            *(entity for entity in known if get_entity_id_prefix(entity) in ("ast", "sub")),
        ]
        previous = {ref: list(self._records[ref].iter_entities(stage)) for ref in doc_refs}
        terms = {**self._registries, "gov_types": self._vocabulary.governance_types}
        request = CompletionRequest(
            build_extraction_prompt(stage, self.brand, batch, listed, previous, terms),
            replies.build_reply_schema(_REPLY_MODELS[stage]),
            f"{stage} {doc_refs[0]}" + (f" to {doc_refs[-1]}" if len(batch) > 1 else ""),
        )
        return _BatchRequest(request, doc_refs)

    def _save_answer(
        self,
        stage: str,
        record: PassageExtractionRecord,
        reply: BaseModel,
        known: list[EntityData],
        taken: set[str],
    ) -> None:
        # Among equal tokens, an answer refers to the passage's own, so that it does not depend on
        # the other passages of its batch.
        _, own_token_ids = _merge_known_tokens(known, [record])
        lists = replace_ids_in_json(reply.model_dump(exclude_none=True), own_token_ids)
        parser = _ExtractionReplyParser(self.brand, self._registries)
        entities, relations = parser.parse(lists, list(record.iter_entities(stage)), taken)
        discovered = self.record.discovered
        for registry, term in parser.new_terms:
            discovered[registry] = sorted({term, *discovered.get(registry, ())})
        references = (
            target for entity in entities for target in find_referenced_entity_ids(entity)
        )
        record.answers[stage] = ExtractionStageAnswer(
            passage_digest=record.digest,
            model=self.model.label,
            entities=entities,
            relations=relations,
            needs=sorted({entity["id"] for entity in known}.intersection(references)),
            warnings=parser.warnings,
        )


def _merge_known_tokens(
    known: Sequence[EntityData], records: Sequence[PassageExtractionRecord]
) -> tuple[list[EntityData], MergedIds]:
    """Merge the equal tokens among known entities. Those of the given passages keep their ids."""
    own_ids = {e["id"] for record in records for e in record.iter_entities(*EXTRACTION_STAGES)}
    tokens = [entity for entity in known if get_entity_id_prefix(entity) == "tok"]
    return merge_duplicate_design_tokens(tokens, own_ids)


class _ExtractionReplyParser:
    """Converts one reply to entities. An invalid part causes a warning, and the rest is kept."""

    def __init__(self, brand: str, registries: Mapping[str, Collection[str]]) -> None:
        self._brand = brand
        self._registries = {name: list(terms) for name, terms in registries.items()}
        self.warnings: list[str] = []
        self.new_terms: list[tuple[str, str]] = []
        """A (registry, term) pair for each term that the reply adds with `other.`."""

    def parse(
        self, lists: dict[str, Any], previous: Sequence[EntityData], taken: set[str]
    ) -> tuple[list[EntityData], list[EntityData]]:
        """Return the entities and the relations of a reply. New ids are added to `taken`."""
        for name in lists.pop("audiences", ()):
            self._check_term(
                "audiences", NEW_TERM_PREFIX + name.removeprefix(NEW_TERM_PREFIX), name
            )
        relations = lists.pop("relations", [])
        entities = [e for name, items in lists.items() for e in self._parse_entities(name, items)]
        pairs = list(zip(entities, assign_stable_ids(entities, previous, taken), strict=True))
        # If the reply repeats a slug, references to it mean the first entity.
        final_ids = {entity["id"]: final_id for entity, final_id in reversed(pairs)}
        entities = [
            self._resolve_references(entity, final_ids) | {"id": final_id}
            for entity, final_id in pairs
        ]
        return entities, list(self._parse_relations(relations, final_ids))

    def _parse_entities(self, list_name: str, items: list[EntityData]) -> Iterator[EntityData]:
        prefix = _ID_PREFIX_BY_REPLY_LIST[list_name]
        for item in items:
            entity_id = make_entity_id(prefix, self._brand, item.pop("slug"))
            entity = {"id": entity_id} | self._check_terms(item, entity_id)
            if prefix == "tok":
                entity["kind"] = "primitive" if list_name == "primitives" else "semantic"
                entity["value"] = {"default": item["value"], "variants": entity.pop("variants", [])}
            normalizer = BrandEntityNormalizer(self._brand, self._registries, entity_id)
            try:
                yield normalizer.normalize(KIND_BY_ID_PREFIX[prefix], entity)
            except KeiError as error:
                self.warnings.append(f"{error}; the entity is dropped")
            self.warnings += map(str, normalizer.warnings)
            if entity.get("constraint_type") and not entity.get("effect"):
                self.warnings.append(f"{entity_id}: has a constraint_type but no effect")

    def _parse_relations(
        self, relations: list[EntityData], final_ids: Mapping[str, str]
    ) -> Iterator[EntityData]:
        for fields in relations:
            slugs = fields.pop("src"), fields.pop("dst")
            label = " to ".join(slugs)
            src, dst = (final_ids.get(make_entity_id("rule", self._brand, slug)) for slug in slugs)
            if not (src and dst) or src == dst:
                self.warnings.append(
                    f"{label}: the relation is dropped, because it does not link two known rules"
                )
            elif (relation := self._check_terms(fields, label))["relation"]:
                yield {"src_rule_id": src, "dst_rule_id": dst} | relation

    def _check_terms(self, fields: EntityData, label: str) -> EntityData:
        """Return the fields without the terms that are neither registered nor marked as new."""
        checked = dict(fields)
        if "selector" in fields:
            checked["selector"] = self._check_terms(fields["selector"], label)
        for key, registry in (REGISTRY_BY_FIELD | {"audience": "audiences"}).items():
            if isinstance(fields.get(key), list):
                terms = (self._check_term(registry, raw, label) for raw in fields[key])
                checked[key] = list(filter(None, terms))
            elif key in fields:
                checked[key] = self._check_term(registry, fields[key], label)
        return checked

    def _check_term(self, registry: str, raw: str, label: str) -> str | None:
        term = make_entity_slug(raw.removeprefix(NEW_TERM_PREFIX))
        if term in self._registries[registry]:
            return term
        if term and (raw.startswith(NEW_TERM_PREFIX) or is_health_care_term(registry, term)):
            self.new_terms.append((registry, term))
            self._registries[registry].append(term)
            return term
        self.warnings.append(
            f"{label}: '{raw}' is not one of the registered {registry}, so it is dropped"
        )
        return None

    def _resolve_references(self, entity: EntityData, final_ids: Mapping[str, str]) -> EntityData:
        """Replace references to the reply's own slugs with the ids that those entities received."""
        group_prefix = "agr" if get_entity_id_prefix(entity) == "ast" else "tgr"
        for key, prefix in (("group_id", group_prefix), ("instance_of", "sub")):
            if key in entity:
                entity[key] = make_entity_id(prefix, self._brand, entity[key])
        # A token id in a reply means a known primitive, even if a new token has the same slug.
        new_ids = {old: new for old, new in final_ids.items() if not old.startswith("tok_")}
        return dict(replace_ids_in_json(entity, new_ids))
