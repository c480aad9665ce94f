"""Derive guards for the words, phrases and spellings that a rule forbids in prose."""

import re
from collections.abc import Iterator

from kei_pipeline import lexicon
from kei_pipeline.rulebook.guards.derive.bans import (
    MentionedTerm,
    ParsedRule,
    TermBan,
    is_markdown_table,
)
from kei_pipeline.rulebook.guards.derive.rule_context import MAX_RULE_CHARS, RuleContext
from kei_pipeline.rulebook.guards.derive.scope import GuardScope, read_directive_scope
from kei_pipeline.rulebook.guards.derive.vocabulary import compile_phrase_regex
from kei_pipeline.rulebook.guards.guard import Guard

_FINAL_Y = re.compile(r"(?<=[^aeiou])y$")


def derive_banned_word_guards(parsed_statement: ParsedRule) -> Iterator[Guard]:
    """Yield guards for the terms that a rule bans, in every sense or only in one."""
    parsed = _parse_rule_with_markup(parsed_statement)
    context = parsed.context
    for ban in parsed.bans:
        terms = [term.text for term in ban.terms if is_prose_term(term, ban, parsed)]
        if not terms:
            continue
        after = re.sub(r"^ \([^()]*\)", "", ban.after)
        lenient = (context.about_writing or context.about_commits) and not context.in_agent_file
        scope = read_directive_scope(ban.before, after, parsed.mentions, context, lenient=lenient)
        if not ban.opens_sentence and compile_phrase_regex("{every_sense}").match(after):
            yield from _forbid_term_in_every_meaning(terms, ban, scope, parsed) if scope else ()
            continue
        in_one_sense = compile_phrase_regex("{one_sense}").match(after) and not context.about_code
        is_checkable = ban.opens_sentence or (in_one_sense and (scope or not lenient))
        if is_checkable and "prose" in context.word_kinds:
            for guard in _forbid_term_in_one_meaning(terms, ban, parsed):
                yield from GuardScope(paths=scope.paths if scope else ()).narrow(guard)


def is_prose_term(term: MentionedTerm, ban: TermBan, parsed: ParsedRule) -> bool:
    """Return whether a mention refers to written words, rather than to code or an idea."""
    context = parsed.context
    max_spaces = 3 if ban.is_choice and context.in_agent_file else 6  # a longer one is an example
    has_letters = re.search(r"[^\W\d_]|[^\x00-\x7f]|[&!]", term.text)
    if not has_letters or term.text.count(" ") > max_spaces:
        return False
    is_about_words = context.about_writing or ban.directive_matches("{about_words}")
    is_about_words = (
        is_about_words or compile_phrase_regex("{about_words}").search(ban.before) is not None
    )
    if term.style == "code":
        better = next((b for b in parsed.recommended if _have_same_letters(b, term.text)), "")
        lead = ban.before + ban.directive
        is_name = term.text.istitle() and compile_phrase_regex("{write_or_spell}").search(lead)
        is_spelling = is_about_words or " " in better or (is_name and not context.about_code)
        if better and is_spelling and re.fullmatch(r"[\w .-]+", term.text):
            return True
        is_plain = re.fullmatch(r"[A-Za-z][a-z' -]*[a-z]{2}|(?:\w\.)+", term.text) is not None
        is_code = context.about_code or ban.directive_matches(r"\b{run} ")
        return is_plain and is_about_words and not is_code
    if term.style == "cell":
        return not context.about_code
    if context.in_agent_file and not is_about_words:
        is_about_text = ban.directive_matches("{write_or_say}") or context.about_commits
        return not ban.are_examples and is_about_text and not context.about_code
    # An item under a bare `Avoid:` is just as often an example as a term.
    is_outright = not (ban.is_choice or ban.are_examples or ban.directive_matches("{bare_avoid}"))
    if term.style == "quote":
        return is_about_words or is_outright or (ban.is_choice and not context.about_code)
    is_intended = is_outright or (ban.is_choice and ban.directive_matches("{write} "))
    return is_about_words or (is_intended and not context.about_code)


def derive_spelling_guards(context: RuleContext) -> Iterator[Guard]:
    """Yield guards for the other spellings of a term whose spelling a rule prescribes."""
    statement = context.statement
    if not (context.headwords or compile_phrase_regex("{spelling_cue}").search(statement)):
        return
    if context.about_code or compile_phrase_regex("{part_of_speech}").search(statement):
        return
    yield from _forbid_alternative_spelling(statement)
    for term in () if "(" in context.fragment.heading else context.headwords:
        yield from _forbid_word_list_misspellings(
            term, context.fragment.body[:MAX_RULE_CHARS].strip()
        )
    if cased := compile_phrase_regex("{cased_spelling}").search(statement):
        term = cased["term"]
        others = {term.lower(), term.capitalize()} - {term}
        if others and not term.islower():
            yield _build_spelling_guard(term, sorted(others), match_case=True)
    if compile_phrase_regex("{joined_spelling}").search(statement):
        quoted = compile_phrase_regex("{quoted_term}").findall(statement)
        for term in context.headwords or quoted[:1]:
            if re.fullmatch(r"\w+[ -]\w+", term):
                yield _build_spelling_guard(term, [re.sub("[ -]", "", term)], match_case=False)


def _parse_rule_with_markup(parsed_statement: ParsedRule) -> ParsedRule:
    """Parse the rule's Markdown, which keeps its emphasis.

    Fall back to the statement, which includes what the heading adds.
    """
    context = parsed_statement.context
    markdown = context.rule.wording[:MAX_RULE_CHARS] or context.statement
    swaps = re.search("→|->", markdown) and context.about_writing
    if context.entry_label:
        markdown = context.statement.partition(": ")[2]
    elif swaps and compile_phrase_regex("{swap_topic}").search(context.fragment.heading):
        listed = compile_phrase_regex("{only_swaps}").fullmatch(markdown)
        markdown = "Words: " + listed[1].replace("\n", ", ") if listed else markdown
    if markdown == context.statement:
        return parsed_statement
    parsed_markdown = ParsedRule(markdown, context)
    is_usable = parsed_markdown.bans or (is_markdown_table(markdown) and not context.about_writing)
    if is_usable or not compile_phrase_regex("{stated_ban}").match(context.statement):
        return parsed_markdown
    return parsed_statement


def _forbid_term_in_every_meaning(
    terms: list[str], ban: TermBan, scope: GuardScope, parsed: ParsedRule
) -> Iterator[Guard]:
    context, recommended = parsed.context, parsed.recommended
    is_complete = parsed.is_fully_covered_by(ban)
    # A common word is banned only if the sentence says nothing else.
    is_outright = is_complete and not ban.is_choice
    kept = [t for t in terms if t not in recommended and (is_outright or not _is_common_word(t))]
    lowered = {term.lower() for term in terms}
    others = (word for word in context.headwords if word not in terms)
    spellings = [word for word in others if word in lowered or not word.islower()]
    kinds = scope.kinds or _default_text_kinds(ban, context)
    in_subject = kinds == ("commit",) and compile_phrase_regex("{about_subject_only}").match(
        context.statement
    )
    partial = len(kept) < len(ban.terms) or not is_complete
    guard = Guard(kind=kinds, part="subject" if in_subject else "", partial=partial)
    for term_guard in _build_term_guards(guard, kept, recommended + spellings) if kinds else ():
        yield from scope.narrow(term_guard)


def _default_text_kinds(ban: TermBan, context: RuleContext) -> tuple[str, ...]:
    if context.about_code and context.paths:
        return ("prose", "code")
    is_speech = ban.directive_matches("{say}") and not (
        context.about_writing or context.about_commits
    )
    return () if is_speech and context.in_agent_file else context.word_kinds


def _forbid_term_in_one_meaning(
    terms: list[str], ban: TermBan, parsed: ParsedRule
) -> Iterator[Guard]:
    """For a term that is wrong in one sense, guard that sense, or the whole term if it is rare."""
    context = parsed.context
    sense = parsed.mentions.unmask(ban.after.partition(";")[0])
    sense = f"begin a sentence {sense}" if ban.opens_sentence else sense
    senses = lexicon.load_toml("phrasing")["senses"]
    uses = [use for cue, use in senses.items() if compile_phrase_regex(cue).search(sense)]
    guard = Guard(kind=("prose",), partial=True)
    is_about_words = context.about_writing or ban.directive_matches("{about_words}|{write}")
    if uses:
        forms = "|".join(re.escape(form) for term in terms for form in _inflect(term))
        pattern = "|".join(uses).replace("TERM", forms)
        if lexicon.load_word_list("phrasing", "demonstratives").intersection(
            terms
        ):  # fine before a noun
            pattern = f"(?:{pattern}){lexicon.expand_regex('phrasing', 'after_pronoun')}"
        yield guard._replace(pattern=pattern, why="uses a term in a sense that the rule forbids")
    elif is_about_words and not context.in_agent_file:
        recommended = parsed.find_recommended(context.fragment.body) + parsed.recommended
        allowed = {term.lower() for term in recommended}
        rare = [term for term in terms if term.lower() not in allowed and not _is_common_word(term)]
        yield from _build_term_guards(guard, rare, recommended)


def _build_term_guards(guard: Guard, terms: list[str], recommended: list[str]) -> Iterator[Guard]:
    """Yield one guard for the terms that ignore case, and one for those that must match it."""
    allowed = {term.lower() for term in recommended}
    homonyms = lexicon.load_toml("phrasing")["homonyms"]
    for match_case in (False, True):
        chosen = [t for t in terms if (t.lower() in allowed or _is_acronym(t)) == match_case]
        if forms := [f for t in chosen for f in _inflect(t) if f == t or f.lower() not in allowed]:
            exceptions = [
                re.escape(longer) for longer in recommended if _contains_any_term(longer, chosen)
            ]
            other_senses = [pattern for term, pattern in homonyms.items() if term in chosen]
            unless = "|".join(dict.fromkeys(exceptions + other_senses))
            unique = tuple(dict.fromkeys(forms))
            yield guard._replace(terms=unique, unless=unless, match_case=match_case)


def _forbid_word_list_misspellings(term: str, body: str) -> Iterator[Guard]:
    """Read a word list's entry that starts by saying how its term is written."""
    if compile_phrase_regex("{entry_one_word}").match(body) and term.isalpha() and len(term) > 3:
        others = [
            f"{term[:index]}{gap}{term[index:]}"
            for index in range(2, len(term) - 1)
            for gap in " -"
        ]
        yield _build_spelling_guard(term, others, match_case=False)
    elif compile_phrase_regex("{entry_capitalized}").match(body) and term.istitle():
        yield _build_spelling_guard(term, [term.lower()], match_case=True)
    elif compile_phrase_regex("{entry_lower_case}").match(body) and term.islower():
        inside = rf"\b[a-z]+ {re.escape(term.capitalize())}(?:$|[.,;]| [a-z])"
        yield _build_spelling_guard(term, [], match_case=True)._replace(pattern=inside)


def _forbid_alternative_spelling(statement: str) -> Iterator[Guard]:
    """Read `Write email, not e-mail`: neither term is marked, but they have the same letters."""
    if pair := compile_phrase_regex("{spelling_pair}").search(statement):
        worse, words = pair[1].rstrip("."), statement[: pair.start()].split()
        for better in (" ".join(words[-size:]) for size in (1, 2)):
            if _have_same_letters(better, worse):
                differs_in_case = better.lower() == worse.lower()
                yield _build_spelling_guard(better, [worse], match_case=differs_in_case)


def _build_spelling_guard(term: str, others: list[str], *, match_case: bool) -> Guard:
    why = f"must be spelled “{term}”"
    return Guard(kind=("prose",), terms=tuple(others), match_case=match_case, partial=True, why=why)


def _have_same_letters(one: str, other: str) -> bool:
    """Return whether two terms differ only in case or punctuation, as `e-mail` and `email` do."""
    return one != other and len({re.sub("[ .-]", "", term.lower()) for term in (one, other)}) == 1


def _inflect(term: str) -> list[str]:
    """Return a term with its regular inflections: a verb's if it looks like one, else a noun's."""
    if not re.fullmatch(r"[A-Za-z][a-z -]{4,}", term) or term.endswith(("ly", "ing", "ed", "s")):
        return [term]  # `his` is not the plural of `hi`
    first, *rest = term.split()
    if len(rest) > 3:
        return [term]
    if not compile_phrase_regex("{verb_form}").match(term):
        is_phrase = rest and compile_phrase_regex("{too_common}").fullmatch(rest[-1])
        return [term] if is_phrase else [term, _add_s_suffix(term)]
    is_short = re.fullmatch(r"[^aeiou]+[aeiou][bdgmnpt]", first.lower())
    stem = first + first[-1] if is_short else first.removesuffix("e")
    past = _FINAL_Y.sub("i", stem) + "ed"
    return [" ".join([word, *rest]) for word in (first, _add_s_suffix(first), past, f"{stem}ing")]


def _add_s_suffix(word: str) -> str:
    return f"{word}es" if word.endswith(("ch", "sh", "x")) else _FINAL_Y.sub("ie", word) + "s"


def _is_common_word(term: str) -> bool:
    return compile_phrase_regex("{too_common}").fullmatch(term) is not None


def _is_acronym(term: str) -> bool:
    """`US` and `IT` must not match `us` and `it`."""
    return term.isupper() and len(term) < 4 and term.isalpha()


def _contains_any_term(longer: str, terms: list[str]) -> bool:
    return any(term != longer and re.search(rf"\b{re.escape(term)}\b", longer) for term in terms)
