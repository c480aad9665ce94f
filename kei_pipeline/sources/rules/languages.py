"""What kei can tell of text that is not English."""

import re

from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.sources.blocks import Block
from kei_pipeline.sources.rules.words import ENGLISH, NOT_ENGLISH

_FOREIGN_LETTER = re.compile(r"[^\0-\x7f\W]")
_SAMPLE = 4000  # characters
_OTHER_SCRIPT = lazy_pattern("[\u0370-\u1dff\u3040-\u9fff\uac00-\ud7af]")
_MODAL = lazy_pattern(
    "^(?:验证|检查|运行|添加|编写|遵循|保证|处理|创建|删除|记录|限制|启用|禁用|请|将|先|无)"
    "|必须|必須|不要|不得|不能|禁止|严禁|避免|应该|应当|务必|始终|永远|切勿|绝不|确保|优先|使用|保持"
    "|ください|こと。?$|べき|ないで|しない|する。?$|ます。?$"
    "|[하해]세요|십시오|[해어아]야|않는다|금지|사용|한다|합니다"
    r"|\b(?:никогда|всегда|нельзя|долж\w+|следует|\w+[йи]те|nunca|siempre|sempre|deben?|devem?"
    r"|evit[ae]r?|jamais|toujours|doit|doivent|nie|niemals|immer|muss|müssen|soll\w*)\b"
)


def has_foreign_modal(lower: str) -> bool:
    return bool(_FOREIGN_LETTER.search(lower) and _MODAL.search(lower))


def in_other_scripts(text: str) -> int:
    """How many of its letters are not of the Latin alphabet."""
    return len(_OTHER_SCRIPT.findall(text)) if _FOREIGN_LETTER.search(text) else 0


def is_english(body: list[Block]) -> bool:
    """Whether the verbs that kei knows can tell this text's directives."""
    sample = " ".join(map(_opening_words, body))[:_SAMPLE]
    if not sample.isascii() and in_other_scripts(sample) * 8 > len(sample):
        return False
    words = set(sample.lower().split())
    return len(words & NOT_ENGLISH) <= max(1, len(words & ENGLISH))


def _opening_words(block: Block) -> str:
    if block.kind in ("list", "item"):
        return " ".join(map(_opening_words, block.children[:3]))
    return block.text[:300] if block.kind == "paragraph" else ""
