"""Who an email is for: the audience that its blueprint states, or else a guess from its wording."""

from kei_pipeline import lexicon
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.sources.brands.blueprints import Blueprint


def find_audiences(kb: BrandKnowledgeBase, blueprint: Blueprint) -> frozenset[str] | None:
    """Return the stated audience, or else those that the summary or the copy addresses.

    The result is a guess unless `blueprint.audience` is set.
    """
    if blueprint.audience:
        return frozenset({blueprint.audience})
    copy = "\n".join(f"{s.headline}\n{s.copy}" for s in blueprint.sections)
    return _infer_audiences(blueprint.summary) or _infer_audiences(copy) or None


def _infer_audiences(text: str) -> frozenset[str]:
    text = lexicon.compile_named_regex("pharma", "referral").sub("", text)
    audiences = {
        name
        for name in lexicon.load_toml("pharma")["audiences"]
        if lexicon.compile_named_regex("pharma", f"audiences.{name}").search(text)
    }
    if "caregiver" in audiences:  # caregivers are addressed in much the same way as patients
        audiences.add("dtp_patient")
    return frozenset(audiences)
