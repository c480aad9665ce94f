"""The rules that a finding in an email cites if the brand has no rule of its own on the matter."""

from kei_pipeline.records import Rule

IMPLICIT_RULES = {
    "brand_alt_text": "Give every image alt text.",
    "brand_colour": "Use only the brand's colours.",
    "brand_font": "Use only the brand's fonts.",
    "brand_name": "Write the brand's names as its rules do.",
    "brand_size": "Use only the brand's font sizes.",
}


def make_implicit_rule(rule_id: str, source: str) -> Rule:
    return Rule(rule_id, rule_id, IMPLICIT_RULES[rule_id], fragment="", source=source, line=1)
