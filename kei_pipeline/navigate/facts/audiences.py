"""Who an email is for: the audience that its blueprint states, or else a guess from its wording."""

from collections.abc import Iterator
from dataclasses import replace

from kei_pipeline import lexicon
from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.notices import Notice
from kei_pipeline.sources.brands.blueprints import Blueprint
from kei_pipeline.sources.brands.schema import to_snake_case
from kei_pipeline.sources.brands.vocabulary import is_health_care_term
from kei_pipeline.text.words import stem


def find_audiences(kb: BrandKnowledgeBase, blueprint: Blueprint) -> frozenset[str] | None:
    """Return the stated audience, or else those that the summary or the copy addresses.

    The result is a guess unless `blueprint.audience` is set.
    """
    if blueprint.audience:
        stated = _match_audience(kb, blueprint.audience)
        return frozenset({stated}) if stated else None
    copy = "\n".join(f"{s.headline}\n{s.copy}" for s in blueprint.sections)
    in_summary = {
        *_infer_own_audiences(kb, blueprint.summary),
        *_infer_health_care_audiences(kb, blueprint.summary),
    }
    return frozenset(in_summary or _infer_health_care_audiences(kb, copy)) or None


def choose_audience(
    kb: BrandKnowledgeBase, blueprint: Blueprint, option: str | None = None
) -> tuple[Blueprint, tuple[Notice, ...]]:
    """Return the blueprint with the brand's name for its audience, or for the one in `option`.

    An unknown audience is an error in the option. In the blueprint, it is ignored with a warning.
    """
    if not (name := option or blueprint.audience):
        return blueprint, ()
    if audience := _match_audience(kb, name):
        return replace(blueprint, audience=audience), ()
    advice = did_you_mean(name, kb.audiences) or f"; {kb.name} has: {', '.join(kb.audiences)}"
    if option:
        raise KeiError(f"unknown audience '{name}'{advice}")
    warning = Notice(blueprint.path, None, f"unknown audience '{name}' is ignored{advice}")
    return replace(blueprint, audience=None), (warning,)


def _match_audience(kb: BrandKnowledgeBase, name: str) -> str | None:
    """Return the audience that a name means. A brand without audiences accepts any name."""
    name = to_snake_case(name)
    if name in kb.audiences or not kb.audiences or is_health_care_term("audiences", name):
        return name
    return next((known for known in kb.audiences if _to_stems(known) == _to_stems(name)), None)


def _to_stems(name: str) -> list[str]:
    return [stem(word) for word in to_snake_case(name).split("_")]


def _infer_own_audiences(kb: BrandKnowledgeBase, summary: str) -> Iterator[str]:
    """Yield the audiences that a summary names as its readers, as in "an email to members"."""
    for match in lexicon.compile_named_regex("email", "blueprint.readers").finditer(summary):
        words = _to_stems(match[1])
        for name in kb.audiences:
            stems = _to_stems(name)
            if words[: len(stems)] == stems and not is_health_care_term("audiences", name):
                yield name


def _infer_health_care_audiences(kb: BrandKnowledgeBase, text: str) -> set[str]:
    if not any(is_health_care_term("audiences", name) for name in kb.audiences):
        return set()
    text = lexicon.compile_named_regex("pharma", "referral").sub("", text)
    audiences = {
        name
        for name in lexicon.load_toml("pharma")["audiences"]
        if lexicon.compile_named_regex("pharma", f"audiences.{name}").search(text)
    }
    if "caregiver" in audiences:  # caregivers are addressed in much the same way as patients
        audiences.add("dtp_patient")
    return audiences.intersection(kb.audiences) or audiences
