"""Choose the reader for each kind of source.

The readers are imported on first use, because a build after one edit needs only one of them.
"""

from kei_pipeline.records import ParsedSource, SourceFile
from kei_pipeline.sources.fragments import parse_source, split_into_fragments


def read_source(file: SourceFile) -> ParsedSource:
    """Return the fragments, rules and decisions of a source. Raise `KeiError` if it is invalid."""
    if file.overrides:
        from kei_pipeline.sources.shared.overrides import read_with_overrides

        return read_with_overrides(file, lambda each: read_source(each._replace(overrides=())))
    if file.kind == "brand":
        from kei_pipeline.sources.brands.read import parse_brand_source

        return parse_brand_source(file)
    document = parse_source(file)
    if file.kind == "decision":
        from kei_pipeline.sources.decisions import read_decision_record

        return read_decision_record(document)
    if file.kind == "memory":
        from kei_pipeline.sources.notes import read_memory_note

        return read_memory_note(document)
    from kei_pipeline.sources.rules.extract import extract_rules

    return extract_rules(split_into_fragments(document), document)
