"""Rules from the rows of a table. A table of facts gives none."""

from collections.abc import Iterator
from functools import lru_cache

from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.sources.blocks import Block, plain
from kei_pipeline.sources.rules.context import Context, bare, forbidding, standing_alone, under
from kei_pipeline.sources.rules.directives import holds_directive, is_binding, lays_down
from kei_pipeline.sources.rules.drafts import LABELS, Draft

_ROLES = {
    "number": r"#|no\.?|id|n",
    "avoid": r"(?:avoid|don't|do not|never|instead of|not|bad|wrong|incorrect|banned|forbidden"
    r"|deprecated|anti-?pattern|pitfall|mistake)(?: (?:use|write|say|do|this|terms?|words?))*"
    r"|(?:terms?|words?|phrases?) to avoid|[❌✗🚫]",
    "use": r"(?:use|do|write|say|prefer|preferred|good|right|correct|instead|replacement|replace"
    r"|better|fix|solution)(?: (?:this|instead|with|terms?|words?))*"
    r"|alternatives?|(?:terms?|words?|phrases?) to use|[✅✓]",
    "statement": r"(?:\w+ )?(?:rules?|anti-rule|guidelines?|conventions?|recommendations?"
    r"|requirements?|policy)|.*(?:规则|규칙|ルール)",
}
_PATTERNS = {role: lazy_pattern(source) for role, source in _ROLES.items()}
_WORDS = ("word", "term", "phrase")
_EMPTY = ("", "-", "—", "–", "n/a")


def rules_in_table(table: Block, context: Context) -> Iterator[Draft]:
    head, *rows = table.children
    names = [bare(plain(cell.text)) for cell in head.children]
    roles = [
        _role(name or cell.text.strip()[:1])
        for name, cell in zip(names, head.children, strict=True)
    ]
    forbids = context.stance == "never" or _lists_unwanted_words(names, context)
    if forbids and not {"avoid", "statement"} & set(roles) and "" in roles:
        roles[roles.index("")] = "avoid"
    for row in rows:
        cells = zip(roles, names, (plain(cell.text) for cell in row.children), strict=False)
        filled = [cell for cell in cells if cell[2].lower() not in _EMPTY]
        if statement := _statement(filled, context):
            rule = "|" + "---|" * len(names)
            wording = f"{head.markdown}\n{rule}\n{row.markdown}"
            draft = Draft(statement, row.line, wording, topic=context.topic)
            for role, _, value in filled:
                if role and role not in _ROLES:
                    draft.fill(role, value)
            yield draft


def _lists_unwanted_words(columns: list[str], context: Context) -> bool:
    first, *others = (column.lower() for column in columns)
    replaced = any(other.endswith("instead") or other.startswith("replace") for other in others)
    return first.removesuffix("s") in _WORDS and (replaced or context.stance == "avoid")


@lru_cache(maxsize=1024)
def _role(column: str) -> str:
    name = column[:60].lower().replace("’", "'")
    role = next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(name)), "")
    field = role or LABELS.field_named(name)
    return "" if field == "how" else field


def _statement(cells: list[tuple[str, str, str]], context: Context) -> str:
    by_role = {role: (name, value) for role, name, value in reversed(cells)}
    others = [f"{name}: {value}" if name else value for role, name, value in cells if not role]
    if "statement" in by_role:
        said = by_role["statement"][1]
        if context.stance in ("never", "avoid"):
            said = forbidding(context.stance, said)
        elif not holds_directive(said):
            said = under(context.topic, said)
        rest = [f"{name}: {value}" for role, name, value in cells if role in ("avoid", "use")]
        return _with_asides(standing_alone(said, context.topic), others + rest)
    if "avoid" in by_role:
        return _with_asides(_preference(by_role["avoid"], by_role.get("use"), context), others)
    if context.stance != "background" and any(_rules(value) for _, _, value in cells):
        named = (f"{name}: {value}" for role, name, value in cells if role in ("", "use"))
        return under(context.topic, "; ".join(named))
    return ""


def _rules(cell: str) -> bool:
    return cell.count(" ") > 1 and (is_binding(cell) or (lays_down(cell) and holds_directive(cell)))


def _preference(avoid: tuple[str, str], use: tuple[str, str] | None, context: Context) -> str:
    column, avoided = avoid
    never = context.stance == "never" or column.lower().startswith(("never", "banned", "forbid"))
    if _is_term(avoided) and (use is None or _is_term(use[1])):
        said = f"{'Never' if never else 'Do not'} use {_quoted(avoided)}"
        return f"{said}; use {_quoted(use[1])} instead." if use else f"{said}."
    said = forbidding("never" if never else "avoid", avoided)
    return f"{said.rstrip('.')}. Instead: {use[1]}" if use else said


def _is_term(cell: str) -> bool:
    return (
        cell.count(" ") < 4 and not holds_directive(cell)
        if cell[0].isupper()
        else cell.count(" ") < 5 and not (cell.count(" ") > 2 and holds_directive(cell))
    )


def _quoted(term: str) -> str:
    return term if set('`"“') & set(term) else f'"{term}"'


def _with_asides(statement: str, asides: list[str]) -> str:
    return f"{statement} ({'; '.join(asides)})" if asides else statement
