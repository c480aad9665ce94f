"""Derive guards for shell commands.

These cover commands that a rule forbids, tools and libraries that it rejects or replaces, and
conventions for branches, commit trailers and pull requests.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import takewhile
from typing import Any

from kei_pipeline.lexicon import load_toml
from kei_pipeline.rulebook.guards.derive.bans import (
    MentionedTerm,
    MentionMasker,
    ParsedRule,
    TermBan,
)
from kei_pipeline.rulebook.guards.derive.rule_context import RuleContext
from kei_pipeline.rulebook.guards.derive.scope import (
    add_guard_exceptions,
    is_recommended,
    read_directive_scope,
    split_at_clause_end,
)
from kei_pipeline.rulebook.guards.derive.vocabulary import (
    compile_phrase_regex,
    expand_phrase_placeholders,
    load_code_regex,
    load_code_word_list,
)
from kei_pipeline.rulebook.guards.guard import Guard
from kei_pipeline.text.sentences import split_sentences

_WORD_END = "(?: |$)"
_ANY_WORDS = r"(?: \S+)*"
_LONG_OPTION = re.compile(r"--[a-z]+[A-Z-][\w-]+")
_PLACEHOLDER = re.compile(r"<.*>|\[.*\]|\{.*\}|\.\.\.|…")
_EXAMPLE_ARGUMENT = re.compile(r"[<\[{\"'$…]|.*\w[/.]\w|\.\.\.")

ToolFamily = Mapping[str, Any]
"""Tools that do the same job, each with a pattern for its commands or a list of its imports."""


def is_shell_command(term: str, ban: TermBan, context: RuleContext) -> bool:
    """Return whether a banned code span is a shell command or an option of one."""
    program = term.split()[0]
    if " " in term and program in context.file.programs:
        return True
    if _is_unambiguous_cli_option(term) or posixpath.basename(program) in load_code_word_list(
        "programs"
    ):
        return True
    is_run = ban.directive_matches(r"\b{run} {filler}$") or program.startswith(
        ("./", "bin/", "script")
    )
    return is_run and re.fullmatch(r"[\w./-]*\w", program) is not None


def merge_option_into_command(ban: TermBan, parsed: ParsedRule) -> TermBan:
    """Read "never use `--force` with `git push`" as a ban of `git push --force`."""
    found = compile_phrase_regex("{with_command}").match(ban.after)
    if not found or len(ban.terms) != 1:
        return ban
    option, command = sorted((ban.terms[0].text, parsed.mentions.unmask(found[1])))
    if not option.startswith("-") or command.partition(" ")[0] not in load_code_word_list(
        "programs"
    ):
        return ban
    joined = MentionedTerm(f"{command} {option}", "code")
    return replace(ban, terms=(joined,), after=ban.after[found.end() :])


def build_command_guard(term: str, ban: TermBan, parsed: ParsedRule) -> Guard | None:
    """Return a guard for a banned command, with or without further arguments."""
    alternatives = [_normalize_command(alternative) for alternative in parsed.recommended]
    is_launched = " " in term and not any(f" {term.split()[0]} " in text for text in alternatives)
    pattern = _shell_command_regex(term, load_code_regex("launcher") if is_launched else "")
    if not pattern or _normalize_command(term) in alternatives:
        return None
    # "Never run bare `pytest`" means without a runner if the alternative has one, and otherwise
    # without arguments.
    only_adds_arguments = all(other.startswith(term) for other in alternatives)
    if ban.directive_matches("{bare_command}") and only_adds_arguments:
        pattern = pattern.removesuffix(_WORD_END) + "$"
    context = parsed.context
    elsewhere = (text for text in context.file.snippets if text not in context.statement)
    shown = [*alternatives, *map(_normalize_command, elsewhere)]
    longer = [command for command in shown if command != _normalize_command(term)]
    guard = Guard(kind=("command",), pattern=pattern, why=f"runs `{term}`")
    guard = _exempt_commands(guard, longer)
    # An option that an alternative adds exempts the command, in any position.
    for alternative in filter(re.compile(pattern).search, alternatives):
        added = (word.partition("=")[0] for word in alternative.split() if word not in term.split())
        options = [_cli_option_regex(word, term) for word in added if re.match(r"--?\w", word)]
        guard = add_guard_exceptions(guard, *(f" {option}(?:[ =]|$)" for option in options))
    option = term.rpartition(" ")[2]
    is_search = any(
        term.startswith(f"{command} ") for command in load_code_word_list("search_commands")
    )
    if option.startswith("--") and not is_search:
        quoted = load_code_regex("quoted_option").replace("OPTION", re.escape(option))
        return add_guard_exceptions(guard, quoted)
    return guard


def build_install_guard(package: str) -> Guard:
    pattern = f"^{load_code_regex('installer')}{_ANY_WORDS} {re.escape(package)}(?:$|[ @=<>~\\[])"
    return Guard(kind=("command",), pattern=pattern, why=f"installs `{package}`")


def build_env_variable_guard(assignment: str) -> Guard:
    pattern = rf"(?:^|[;&|(]\s*|\bexport |\benv )(?:\w+=\S+ )*{assignment}\b"
    return Guard(kind=("command",), pattern=pattern, whole_text=True, why=f"sets `{assignment}`")


def derive_command_prefix_guards(context: RuleContext) -> Iterator[Guard]:
    """A rule to run `uv run pytest` forbids a bare `pytest`, unless the file also shows that."""
    if "`" not in context.statement or not compile_phrase_regex("{runner_advice}").search(
        context.statement
    ):
        return
    tools = load_code_word_list("tools_with_runner")
    runners = "|".join(load_toml("code")["runners"])
    span = rf"`[^`]*\b({runners})(?: (\S+?)(?: [^`]*)?)?`"
    for runner, word in re.findall(span, context.statement):
        tool = posixpath.basename(word)
        named = [tool] if tool in tools else [] if word and not _PLACEHOLDER.match(word) else tools
        shown = {command.partition(" ")[0] for command in context.file.snippets if " " in command}
        if bare := sorted(set(named) - shown):
            pattern = f"^{load_code_regex('simple_launcher')}(?:{'|'.join(bare)}){_WORD_END}"
            why = f"must be run with `{runner}`"
            yield _build_partial_command_guard(pattern, load_code_regex("harmless_argument"), why)


def derive_required_option_guards(parsed: ParsedRule) -> Iterator[Guard]:
    """A rule to always run a command with an option forbids the command without it."""
    forms = [compile_phrase_regex(form) for form in load_toml("phrasing")["required_option"]]
    for found in filter(None, (form.search(text) for text in parsed.sentences for form in forms)):
        command, option = _split_command_and_option(
            [parsed.mentions.unmask(text) for text in found.groups()]
        )
        before, after = found.string[: found.start()], found.string[found.end() :]
        scope = read_directive_scope(before, after, parsed.mentions, parsed.context)
        pattern = _shell_command_regex(command) if option and re.match(r"[\w.]", command) else ""
        if scope and pattern:
            name, is_variable = option.partition("=")[0], option[0] != "-"
            unless = f"{load_code_regex('harmless_argument')}|{name}"
            guard = _build_partial_command_guard(pattern, unless, f"is missing `{option}`")
            # A variable is visible only in the command as written.
            yield from scope.narrow(guard._replace(as_written=is_variable))


def derive_banned_tool_guards(context: RuleContext) -> Iterator[Guard]:
    """Yield guards for the tools that a rule rejects, by name or by choosing a rival."""
    text = context.statement.replace("`", "")
    names = sorted(
        _competing_tools_by_name().keys() & re.findall(r"[a-z](?:[\w.-]*\w)?", text.lower())
    )
    chosen = [name for name in names if _is_chosen_tool(name, text, context)]
    for name in names:
        for family in _competing_tools_by_name()[name]:
            if [tool for tool in family if tool in chosen] == [name]:
                yield from _forbid_competing_tools(name, family, context)
            elif isinstance(family[name], list) and family[name]:
                yield from _forbid_named_tool(name, family, text, context)


def derive_wrapper_command_guards(context: RuleContext) -> Iterator[Guard]:
    """`Always run tests with make test` forbids the test runners that the file does not show."""
    found = "`" in context.statement and compile_phrase_regex("{only_wrapper}").search(
        context.statement
    )
    if not found or compile_phrase_regex("{occasion}").search(context.statement):
        return
    why = f"bypasses the project's own command; use `{found['command'].strip()}`"
    for job, runners in load_toml("code")["jobs"].items():
        if re.search(rf"[ /]{job}s?(?:\.sh)?$", found["command"].strip()):
            commands = (_normalize_command(snippet).split() for snippet in context.file.snippets)
            shown = {" ".join(words[:count]) for words in commands for count in (1, 2)}
            if direct := [runner for runner in runners if runner not in shown]:
                yield _build_tool_guard(f"^(?:npx )?(?:{'|'.join(direct)})(?: |$)", why, context)


def derive_git_convention_guards(context: RuleContext) -> Iterator[Guard]:
    """Yield guards for a required branch prefix, base branch or commit trailer."""
    if compile_phrase_regex("{git_convention_cue}").search(context.statement):
        for sentence in split_sentences(context.statement):
            if not compile_phrase_regex("{negation}|{permits}").search(sentence):
                yield from _require_branch_prefix(sentence)
                yield from _require_base_branch(sentence, context)
                yield from _require_ai_commit_trailer(sentence)


def derive_pull_request_word_guards(parsed: ParsedRule) -> Iterator[Guard]:
    """Yield guards for the quoted words that a rule bans from pull requests and issues."""
    for ban in parsed.bans:
        terms = [term.text for term in ban.terms if term.style == "quote" and len(term.text) > 3]
        if not terms or ban.is_choice or ban.are_examples or not parsed.context.about_pull_requests:
            continue
        rest = compile_phrase_regex("{in_pull_request}").sub("", split_at_clause_end(ban.after)[0])
        if not compile_phrase_regex(r"\b{condition} ").search(
            ban.before.rpartition(": ")[2] + rest
        ):
            words = "|".join(map(re.escape, terms))
            lead = r"(?:#|\*\*) ?" if compile_phrase_regex("{section_noun}").search(rest) else r"\b"
            pattern = rf"(?s)^gh (?:pr|issue) (?:create|edit|comment|review) .*{lead}(?i:{words})"
            yield _build_partial_command_guard(
                pattern, "", f"posts text that contains “{'” or “'.join(terms)}”"
            )


def _build_partial_command_guard(pattern: str, unless: str, why: str) -> Guard:
    return Guard(kind=("command",), pattern=pattern, unless=unless, partial=True, why=why)


def _split_command_and_option(spans: list[str]) -> tuple[str, str]:
    """Return a command and its single option or variable, from one or two code spans."""
    words = " ".join(spans).split()
    options = [word for word in words if re.fullmatch(r"--?[\w-]+(?:=\S+)?|[A-Z_]+=\S+", word)]
    if len(options) != 1 or (len(spans) == 1 and options != words[-1:]):
        return "", ""
    return " ".join(word for word in words if word not in options), options[0]


def _is_unambiguous_cli_option(term: str) -> bool:
    """Return whether an option is specific enough to be forbidden in any command."""
    return _LONG_OPTION.fullmatch(term) is not None or term in load_code_word_list("options")


def _cli_option_regex(option: str, command: str) -> str:
    """Return a pattern that also matches the option's other name, or a group such as `-sm`."""
    own = f"-[a-z]*{option[1]}[a-z]*" if re.fullmatch(r"-\w", option) else re.escape(option)
    others = load_toml("code")["option_spellings"].get(" ".join(command.split()[:2]), {})
    return f"(?:{own}|{others.get(option, own)})"


def _global_options_pattern(program: str) -> str:
    """Return a pattern for the options that may come before a subcommand."""
    return (
        r"(?: -\S+(?: [^-\s]\S*)?)*"
        if program in load_code_word_list("with_global_options")
        else ""
    )


def _shell_command_regex(term: str, launcher: str = "") -> str:
    if _is_unambiguous_cli_option(term):
        return f" {term}(?:[ =]|$)"
    folder, name = posixpath.split(term.split()[0])
    has_folder = folder and name in load_code_word_list("programs")
    if has_folder or re.search(r"[|&;$\"'`]|^\w+=|\w/\.\.\.", term):
        return ""  # a parsed command has no variables, quotes or program folder
    program, *words = (
        word for word in _normalize_command(term).split() if not _PLACEHOLDER.fullmatch(word)
    )
    rivals: dict[str, str] = {
        k: v for family in load_toml("code")["rivals"] for k, v in family.items()
    }
    if not words and rivals.get(program):
        return rivals[program]
    spellings = load_toml("code")["option_spellings"].get(" ".join([program, *words[:1]]), {})
    pattern = f"^{launcher or load_code_regex('simple_launcher')}{re.escape(program)}"
    if program in load_code_word_list("with_optional_run") and words:
        pattern += "(?: run)?"
        words = words[words[0] == "run" and len(words) > 1 :]
    for index, word in enumerate(words):
        is_subcommand = word[0].isalpha() and all(w[0].isalpha() for w in words[:index])
        forms = "|".join(filter(None, (re.escape(word), spellings.get(word))))
        gap = _global_options_pattern(program) if is_subcommand else _ANY_WORDS
        pattern += f"{gap} (?:{forms})"
    return pattern + _WORD_END


def _normalize_command(command: str) -> str:
    """Return a command as a guard sees it: with the program's base name, and single spaces."""
    program, _, arguments = " ".join(command.split()).partition(" ")
    return f"{posixpath.basename(program) or program} {arguments}".strip()


def _exempt_commands(guard: Guard, commands: Sequence[str]) -> Guard:
    """Exempt these commands from the guard. An example argument stands for any argument."""
    exceptions = [load_code_regex("harmless_argument")]
    for command in filter(re.compile(guard.pattern).search, commands):
        words = command.split()
        fixed = list(takewhile(lambda word: not _EXAMPLE_ARGUMENT.match(word), words))
        start = f"{_global_options_pattern(words[0])} ".join(map(re.escape, fixed))
        end = _WORD_END if fixed == words else " ."
        exceptions.append(f"^{load_code_regex('launcher')}{start}{end}")
    return add_guard_exceptions(guard, *exceptions)


@cache
def _competing_tools_by_name() -> dict[str, list[ToolFamily]]:
    by_tool: dict[str, list[ToolFamily]] = {}
    for family in (*load_toml("code")["rivals"], *load_toml("code")["alternatives"]):
        for tool in family:
            by_tool.setdefault(tool, []).append(family)
    return by_tool


def _forbid_competing_tools(
    chosen: str, family: ToolFamily, context: RuleContext
) -> Iterator[Guard]:
    """`Use pnpm` forbids npm and yarn, except for the uses that the same file shows."""
    why = f"uses another tool instead of {chosen}"
    for tool, test in family.items():
        if tool == chosen or not test or _is_rival_tool_recommended(tool, family, context):
            continue
        lock_file = load_toml("code")["lock_files"].get(tool)
        if lock_file and lock_file not in context.file.advice:
            yield Guard(kind=("path",), paths=(lock_file,), on=("create",), partial=True, why=why)
        yield _build_tool_guard(test, why, context)


def _forbid_named_tool(
    tool: str, family: ToolFamily, text: str, context: RuleContext
) -> Iterator[Guard]:
    """`Never use Lombok` needs no backticks, because the lexicon knows the name."""
    before, after = _split_at_tool(tool, text)
    lead = compile_phrase_regex("{rejects_tool}$").search(before)
    is_whole = compile_phrase_regex("{after_rejected_tool}").match(after)
    if lead and is_whole and f"`{tool}`" not in context.statement.lower():
        guard = _build_tool_guard(family[tool], f"uses {tool}", context)
        if scope := read_directive_scope(before[: lead.start()], after, MentionMasker(), context):
            yield from scope.narrow(guard)


def _build_tool_guard(test: str | list[str], why: str, context: RuleContext) -> Guard:
    if isinstance(test, list):
        return Guard(kind=("code",), imports=tuple(test), partial=True, why=why)
    shown = [_normalize_command(snippet) for snippet in context.file.snippets]
    return _exempt_commands(_build_partial_command_guard(test, "", why), shown)


def _split_at_tool(tool: str, text: str) -> tuple[str, str]:
    """Return the parts of a sentence before and after the first mention of a tool."""
    name = re.compile(rf"(?<![\w-])(?:\./)?{re.escape(tool)}(?![\w-])", re.IGNORECASE)
    parts = (name.split(sentence.lower(), 1) for sentence in split_sentences(text))
    return next(((part[0], part[1]) for part in parts if len(part) == 2), ("", " is not"))


def _is_chosen_tool(tool: str, text: str, context: RuleContext) -> bool:
    before, after = _split_at_tool(tool, text)
    lead = compile_phrase_regex("{chooses_tool}$").search(before)
    if lead and compile_phrase_regex("{after_tool}").match(after):
        start = lead.start()
    elif (
        compile_phrase_regex(" {is_the_tool}").match(after)
        and tool in split_sentences(text)[0].lower()
    ):
        start = len(before)
    else:
        return False
    lead_in = compile_phrase_regex("(?:^|(?<=[:,;] ))(?!{condition} )[^:,;]*$").sub(
        "", before[:start]
    )
    if not is_recommended(before, after):
        return False
    return read_directive_scope(lead_in, "", MentionMasker(), context) is not None


def _is_rival_tool_recommended(tool: str, family: ToolFamily, context: RuleContext) -> bool:
    """Return whether the file also recommends this rival, as the file of a monorepo may."""
    if family in load_toml("code")["alternatives"]:
        shown = " ".join([context.file.advice, *context.file.snippets]).lower()
        return re.search(rf"\b{re.escape(tool)}\b", shown) is not None
    bodies = (re.sub("[`*]", "", fragment.body).lower() for fragment in context.file.fragments)
    parts = (
        _split_at_tool(tool, line) for body in bodies if tool in body for line in body.split("\n")
    )
    return any(
        compile_phrase_regex("{chooses_tool}$").search(before)
        and compile_phrase_regex("{after_tool}").match(after)
        and is_recommended(before, after)
        for before, after in parts
    )


def _require_branch_prefix(sentence: str) -> Iterator[Guard]:
    """Read a complete list of the prefixes that a new branch may have."""
    found = compile_phrase_regex("{branch_naming}").search(sentence)
    if not found or compile_phrase_regex("{incomplete_list}|{if_or_when}").search(sentence):
        return
    prefixes = re.findall(r"`([^`/]+)/[^`]*`", sentence[found.end() :])
    if len(prefixes) == 1 and " for " in sentence:
        return  # other kinds of change may have other prefixes
    if prefixes and all(
        compile_phrase_regex("(?!{branch_placeholder}$)[a-z]+").fullmatch(p) for p in prefixes
    ):
        why = f"creates a branch whose name does not start with {'/ or '.join(prefixes)}/"
        allowed = f" -[bBcC] (?:{'|'.join(prefixes)})/"
        yield _build_partial_command_guard(r"^git (?:checkout -[bB]|switch -[cC]) \w", allowed, why)


def _require_base_branch(sentence: str, context: RuleContext) -> Iterator[Guard]:
    found = compile_phrase_regex("{base_branch}").search(sentence)
    if found and not compile_phrase_regex("{other_base_branch}").search(context.statement):
        allowed = f" (?:--base|-B)[ =]{re.escape(found['base'])}(?: |$)"
        why = f"opens a pull request against a branch other than `{found['base']}`"
        yield _build_partial_command_guard(r"(?s)^gh pr create.* (?:--base|-B)[ =]\w", allowed, why)


def _require_ai_commit_trailer(sentence: str) -> Iterator[Guard]:
    """People need no such trailer, so check only an agent's commands and the commits it is in."""
    found = compile_phrase_regex("{required_trailer}").search(sentence)
    if (
        found
        and "commit" in sentence.lower()
        and not compile_phrase_regex(r"\bor\b").search(sentence)
    ):
        key, why = found["key"], f"has no {found['key']} trailer"
        yield _build_partial_command_guard(
            "^git commit(?: \\S+)* -[a-z]*m ", rf"(?i:{key})|\$", why
        )
        credited = expand_phrase_placeholders(
            "{assistant_trailer}", load_toml("commit_detectors")["shared"]
        )
        yield Guard(kind=("commit",), when=credited, must_match=f"^{key}:", partial=True, why=why)
