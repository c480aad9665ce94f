"""Build `brands/<name>/` from a design bible and a template library."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.llm.providers import open_strong_model
from kei_pipeline.navigate.brand.documents import format_json, render_derived_brand_files
from kei_pipeline.navigate.brand.knowledge import (
    ENTITY_PLURALS,
    BrandKnowledgeBase,
    format_entity_counts,
)
from kei_pipeline.navigate.extract.assemble import AssembledBrand, assemble_brand_knowledge_base
from kei_pipeline.navigate.extract.publish import (
    BrandFileWriter,
    list_unapproved_templates,
    render_brand_entity_files,
    render_extraction_review_pages,
)
from kei_pipeline.navigate.extract.record import (
    BUILD_RECORD_FILE,
    BrandBuildRecord,
    make_entity_id,
    match_passages_to_records,
    read_brand_build_record,
    reserve_unique_id,
)
from kei_pipeline.navigate.extract.stages import CachingModelClient, ExtractionStageRunner
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import make_state_dir, write_file
from kei_pipeline.records import ProgressCallback, ignore_progress
from kei_pipeline.sources.brands.bibles import (
    DesignBibleFiles,
    find_bibles,
    read_bible,
    read_template_library,
)
from kei_pipeline.sources.brands.folders import (
    BRANDS_DIR,
    read_brand_folder,
    read_shared_registries,
    require_brand_name,
)
from kei_pipeline.sources.brands.read import parse_brand_files
from kei_pipeline.sources.brands.schema import (
    ENTITY_FOLDERS,
    GRAPH_FILE,
    KIND_BY_ID_PREFIX,
    REGISTRIES_FILE,
)
from kei_pipeline.sources.read_file import read_text
from kei_pipeline.text.display import pluralize
from kei_pipeline.workspace import Workspace


@dataclass(frozen=True)
class BrandBuildOptions:
    model: str | None = None
    force: bool = False
    """Extract every passage again, ignoring recorded and cached answers."""
    concurrency: int = 4
    progress: ProgressCallback = ignore_progress
    only_if_changed: bool = False
    """Write nothing unless the bible, the library or an answer has changed."""


@dataclass(frozen=True)
class BrandBuildResult:
    brand: str
    counts: Mapping[str, int] = field(default_factory=dict)
    """The number of passages and of each kind of entity. Empty if the build did not finish."""
    extracted: tuple[str, ...] = ()
    """The passages that a model read in this build."""
    whole: tuple[str, ...] = ()
    """The passages that are kept as one rule, because no model has read them."""
    uncovered: tuple[Mapping[str, str], ...] = ()
    """The sentences that no rule covers, each with the `doc_ref` of its passage."""
    pending: tuple[str, ...] = ()
    """The answers that the build is waiting for."""
    written: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    warnings: tuple[Notice, ...] = ()
    digest: str = ""
    """A hash of all generated files."""

    @property
    def summary(self) -> str:
        if self.pending:
            return (
                f"{self.brand}: waiting for {pluralize(len(self.pending), 'answer')};"
                " then run the same command again"
            )
        if not self.counts:
            return f"{self.brand}: not built"
        return (
            f"{self.brand}: {format_entity_counts(self.counts)}\n"
            f"passages: {len(self.extracted)} extracted, "
            f"{len(self.whole)} copied unchanged as one rule each;"
            f" uncovered sentences: {len(self.uncovered)};"
            f" files: {len(self.written)} written, {len(self.removed)} removed"
        )

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        return {"brand": self.brand, **fields.pop("counts"), **fields}


def build_brands(workspace: Workspace) -> list[BrandBuildResult]:
    """Build every design bible in the workspace that has changed. A failure becomes a warning."""
    options = BrandBuildOptions(workspace.settings.strong_model or None, only_if_changed=True)
    results: dict[str, BrandBuildResult] = {}
    for files in find_bibles(workspace):
        if first := results.get(files.brand):
            message = f"is ignored, because the brand '{files.brand}' already has a design bible"
            warning = Notice(workspace.relative(files.bible), None, message)
            results[files.brand] = replace(first, warnings=(*first.warnings, warning))
            continue
        try:
            results[files.brand] = build_brand(workspace, files, options)
        except KeiError as error:
            results[files.brand] = BrandBuildResult(
                files.brand, warnings=(Notice.from_error(error),)
            )
    return list(results.values())


def build_brand(
    workspace: Workspace, files: DesignBibleFiles, options: BrandBuildOptions
) -> BrandBuildResult:
    """Build one brand. This waits for any other build of the same brand to finish."""
    require_brand_name(files.brand)
    with FileLock(make_state_dir(workspace.state_dir) / f"brand-{files.brand}.lock"):
        return _BrandBuilder(workspace, files, options).run()


class _BrandBuilder:
    def __init__(
        self, workspace: Workspace, files: DesignBibleFiles, options: BrandBuildOptions
    ) -> None:
        self.workspace = workspace
        self.options = options
        self.brand = files.brand
        self.bible_path = workspace.relative(files.bible)
        self.passages = read_bible(workspace.locate(files.bible), self.bible_path)
        self.folder = workspace.locate(f"{BRANDS_DIR}/{self.brand}")
        self.record = self._load_record()
        self.shared_files = read_shared_registries(workspace)
        self.registered = self._read_registered_terms()
        library = files.library or self._find_previous_library()
        self.library_path = workspace.relative(library) if library else ""
        self.library = (
            read_template_library(workspace.locate(library), self.library_path) if library else []
        )
        # The record is committed, so it must not name a file outside the workspace.
        is_inside = library and workspace.contains(library)
        self.record.library = self.library_path if is_inside else None

    def run(self) -> BrandBuildResult:
        model = self.options.model
        result = self._extract(model) if model else BrandBuildResult(self.brand)
        if result.pending:
            return result
        published_ids = {Path(name).stem for name in self.record.files}
        assembled = assemble_brand_knowledge_base(
            self.brand, self.passages, self.record.passages, self.library, published_ids
        )
        input_hash = digest(
            *(p.doc_ref + p.text for p in self.passages),
            repr(self.library),
            *self.shared_files.values(),
        )
        if result.extracted or input_hash != self.record.inputs or not self.options.only_if_changed:
            result = self._publish(assembled, input_hash, result)
        return replace(
            result,
            counts=_count_brand_entities(assembled),
            whole=tuple(p.passage.doc_ref for p in assembled.passages if not p.by_model),
            uncovered=tuple(
                {"doc_ref": p.passage.doc_ref, "sentence": sentence}
                for p in assembled.passages
                for sentence in p.uncovered
            ),
            warnings=(*result.warnings, *self._collect_warnings(assembled)),
            digest=digest(format_json(self.record.files)),
        )

    def _load_record(self) -> BrandBuildRecord:
        """Return the last build's record, with one entry for each passage of the present bible."""
        path = self.workspace.locate(self.folder / BUILD_RECORD_FILE)
        record = read_brand_build_record(path, self.workspace.relative(path))
        if record is None and (self.folder / ENTITY_FOLDERS["rule"]).exists():
            message = "was not built from a bible by kei; move it away, or pass another --brand"
            raise KeiError(message, self.workspace.relative(self.folder))
        record = record or BrandBuildRecord()
        record.passages = match_passages_to_records(self.passages, record.passages)
        taken = {passage.whole_id for passage in record.passages}
        for passage in record.passages:
            if not passage.whole_id:
                rule_id = make_entity_id("rule", self.brand, f"passage {passage.title}")
                passage.whole_id = reserve_unique_id(rule_id, taken)
            if self.options.force and not self.options.model:
                passage.answers.pop("rules", None)
        return record

    def _read_registered_terms(self) -> dict[str, list[str]]:
        """Return the terms in the shared registries file and the brand's own, by registry."""
        files, own = dict(self.shared_files), self.workspace.locate(self.folder / REGISTRIES_FILE)
        if own.exists():
            files[REGISTRIES_FILE] = read_text(own, self.workspace.relative(own))
        entities = parse_brand_files(self.brand, files).entities
        return {entity.id: list(entity.data) for entity in entities if entity.kind == "registry"}

    def _save_record(self) -> None:
        text = format_json(self.record.model_dump(exclude_defaults=True))
        write_file(self.folder / BUILD_RECORD_FILE, text)

    def _find_previous_library(self) -> Path | None:
        path = self.workspace.absolute(self.record.library) if self.record.library else None
        return path if path and path.is_file() else None

    def _extract(self, model_name: str) -> BrandBuildResult:
        model = CachingModelClient(
            model=open_strong_model(model_name, self.workspace),
            cache_dir=self.workspace.locate(self.workspace.state_dir / "brand-cache" / self.brand),
            force=self.options.force,
            concurrency=self.options.concurrency,
            progress=self.options.progress,
        )
        stages = ExtractionStageRunner(
            self.brand, self.passages, self.record, model, self.registered
        )
        stages.run()
        return BrandBuildResult(
            self.brand,
            extracted=tuple(dict.fromkeys(stages.extracted)),
            pending=tuple(stages.pending),
            warnings=tuple(self._summarize_failures(stages.failures)),
        )

    def _summarize_failures(self, failures: Mapping[str, str]) -> Iterator[Notice]:
        """Yield one warning per reason, however many passages failed for it."""
        refs_by_reason = defaultdict(list)
        for doc_ref, reason in failures.items():
            refs_by_reason[reason].append(doc_ref)
        for reason, (first, *others) in refs_by_reason.items():
            passages = f"{first} and {len(others)} more" if others else first
            yield Notice(self.bible_path, None, f"{passages} could not be extracted: {reason}")

    def _publish(
        self, assembled: AssembledBrand, input_hash: str, result: BrandBuildResult
    ) -> BrandBuildResult:
        writer = BrandFileWriter(self.workspace, self.folder, self.record.files)
        if not self.record.files:
            self._save_record()  # so that an interrupted first build can be run again
        files = render_brand_entity_files(assembled, self.record.discovered)
        writer.write(files | render_extraction_review_pages(assembled))
        writer.write(self._render_indexes(writer))
        writer.remove_obsolete_files()
        self.record.inputs = input_hash
        self.record.files = dict(sorted(writer.new_hashes.items()))
        self._save_record()
        return replace(
            result,
            written=tuple(writer.written),
            removed=tuple(writer.removed),
            warnings=(*result.warnings, *writer.warnings),
        )

    def _render_indexes(self, writer: BrandFileWriter) -> dict[str, str]:
        """Render the indexes and the graph from the files on disk, to include manual changes."""
        files = {
            name: text
            for name, text in read_brand_folder(self.workspace, self.folder).items()
            if name != GRAPH_FILE and not writer.is_obsolete(name)
        }
        entities = parse_brand_files(self.brand, files | self.shared_files).entities
        return render_derived_brand_files(BrandKnowledgeBase.from_entities(self.brand, entities))

    def _collect_warnings(self, assembled: AssembledBrand) -> Iterator[Notice]:
        for result, record in zip(assembled.passages, self.record.passages, strict=True):
            passage, messages = result.passage, list(result.warnings)
            if "rules" in record.answers and not result.by_model:
                messages.append("was edited, so it is one rule until a model reads it again")
            for message in messages:
                yield Notice(self.bible_path, passage.line, f"{passage.doc_ref}: {message}")
        for message in list_unapproved_templates(assembled):
            yield Notice(self.library_path, None, message)


def _count_brand_entities(assembled: AssembledBrand) -> dict[str, int]:
    counts = {"passages": len(assembled.passages)}
    for prefix, kind in KIND_BY_ID_PREFIX.items():
        if kind in ENTITY_FOLDERS:
            counts[ENTITY_PLURALS[kind]] = len(assembled.with_prefix(prefix))
    return counts
