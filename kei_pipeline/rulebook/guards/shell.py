"""Parse shell code.

`parse_shell` splits a line into simple commands, each of which knows the files that it writes.
`find_shell_snippets` finds the shell code in scripts, Makefiles, Dockerfiles and CI jobs.
"""

import codecs
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from kei_pipeline.limits import MAX_DEPTH
from kei_pipeline.patterns import lazy_pattern

if TYPE_CHECKING:
    from ast_grep_py import SgNode


UNKNOWN_PATH_PREFIXES = ("~", "$", "`")

_WRAPPERS = {
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group --host --prompt --chdir",
    "env": "-u -C --unset --chdir",
    "time": "-f -o --format --output",
    "timeout": "-s -k --signal --kill-after",
    "nohup": "",
    "nice": "-n --adjustment",
    "exec": "-a",
    "command": "",
    "xargs": "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs",
}
"""The programs that run their arguments as a command, each with its options that take a value.

This is not in `lexicon`, since parsing TOML before every command would slow the hook by a fifth.
"""
_SHELLS = ("bash", "sh", "zsh", "dash", "ksh")
_GIT_OPTIONS = "-C -c --git-dir --work-tree --namespace --config-env"
_ASSIGNMENT = lazy_pattern(r"[A-Za-z_]\w*=")
_MESSAGE_OPTION = lazy_pattern(r"(?:--message=?|-[aeinqsv]*m)(.*)", re.DOTALL)
_TRAILER_OPTION = lazy_pattern(r"--trailer=?(.*)", re.DOTALL)
_SIGNOFF_OPTION = lazy_pattern(r"--signoff|-[aeinqv]*s[aeinqv]*m?")
_FOLDER_OPTION = lazy_pattern(r"-C()")
_EXPANSION = lazy_pattern(r"\$[\w({]|`[^`]*`\Z")
_PROGRAMS_WITH_MESSAGES = ("git", "gh", "glab")
_DASHES_IN_TEXT = lazy_pattern(r"(?<=[\s`(])--?(?=[A-Za-z])")
_COMMAND_NODES = ("command", "declaration_command", "unset_command")
_OUTPUT_OPERATORS = (">", ">>", ">|", "&>", "&>>")


_CONTINUED_LINE = r"((?:.*\\\n)*.*)"
_RECIPES = {
    "make": lazy_pattern(
        rf"^\t(?:[ \t@+-]|\$\{{(?:Q|AT|QUIET)\}})*{_CONTINUED_LINE}", re.MULTILINE
    ),
    "just": lazy_pattern(rf"^[ \t]+[@-]*{_CONTINUED_LINE}", re.MULTILINE),
    "dockerfile": lazy_pattern(rf"^[ \t]*RUN\s+(?:--\S+\s+)*{_CONTINUED_LINE}", re.MULTILINE),
}
_MAKE_VARIABLE = lazy_pattern(r"(?<!\$)\$[({](\w+)[)}]")
_CI_STEP_KEYS = ("run", "script", "before_script", "after_script", "command", "commands", "bash")
_CI_EXPRESSION = lazy_pattern(r"\$\{\{.*?\}\}")


class FileWrite(NamedTuple):
    """A path that a command writes, joined to the folder that an earlier `cd` entered."""

    path: str
    deleted: bool = False
    names: tuple[str, ...] = ()
    """If the path is a folder, the command writes these files in it."""


class ShellCommand(NamedTuple):
    """A simple command. A redirection of a whole loop or group is a command with no words."""

    words: tuple[str, ...]
    start: int
    end: int
    folder: str = ""
    redirected_to: tuple[str, ...] = ()
    stdin: str | None = None
    """The text of the command's here-document or here-string."""
    as_written: str = ""
    """The command with its variables, wrappers, quotes and the full path of its program."""

    @property
    def forms(self) -> list[str]:
        """The texts that patterns match against. For git, one omits the global options."""
        spellings = [self.words, ("git", *self._git_arguments)][: 2 if self._git_arguments else 1]
        return [*dict.fromkeys(_join_shell_words(words) for words in spellings if words)]

    @property
    def writes(self) -> list[FileWrite]:
        words = self._git_arguments or self.words
        if (self._git_arguments and words[0] not in ("rm", "mv")) or "--cached" in words:
            words = ()
        written = _find_command_file_writes(words) if words else ()
        return [
            *(FileWrite(_join_paths(self.folder, path)) for path in self.redirected_to),
            *(
                write._replace(path=_join_paths(self.working_folder, write.path))
                for write in written
            ),
        ]

    @property
    def staged_paths(self) -> list[str]:
        """The paths that the command passes to `git add`."""
        words = self._git_arguments
        named = _find_operands(words[1:]) if words[:1] == ("add",) else []
        return [_join_paths(self.working_folder, path) for path in named]

    @property
    def commit_message(self) -> str | None:
        """The message of a `git commit`, or None if the line does not contain it literally."""
        if self._git_arguments[:1] != ("commit",):
            return None
        message = (
            "\n\n".join(_cli_option_values(self._git_arguments, _MESSAGE_OPTION)) or self.stdin
        )
        if not message or _EXPANSION.match(message):
            return None
        trailers = _cli_option_values(self._git_arguments, _TRAILER_OPTION)
        if any(map(_SIGNOFF_OPTION.fullmatch, self._git_arguments)):
            trailers.append("Signed-off-by: Author <author@example.org>")  # git fills in the user
        footer = "\n".join(re.sub(r"^([\w-]+)=", r"\1: ", trailer) for trailer in trailers)
        return f"{message}\n\n{footer}" if footer else message

    @property
    def working_folder(self) -> str:
        """The folder that operands are relative to. For git, `-C` changes it."""
        options = self.words[1 : -len(self._git_arguments)] if self._git_arguments else ()
        return _join_paths(self.folder, *_cli_option_values(options, _FOLDER_OPTION))

    @property
    def _git_arguments(self) -> tuple[str, ...]:
        is_git = self.words[:1] == ("git",)
        return tuple(_skip_options(self.words[1:], _GIT_OPTIONS)) if is_git else ()


def parse_shell(line: str, folder: str = "", depth: int = 0) -> list[ShellCommand]:
    """Return the commands in source order, including those in subshells, `$(…)` and `bash -c`."""
    from ast_grep_py import SgRoot

    kinds = (*_COMMAND_NODES, "redirected_statement")
    nodes = SgRoot(line, "bash").root().find_all(any=[{"kind": kind} for kind in kinds])
    folders = [(len(line), folder)]  # each with the offset at which its subshell ends
    commands: list[ShellCommand] = []
    for node in nodes:
        while len(folders) > 1 and folders[-1][0] <= node.range().start.index:
            folders.pop()
        command = _parse_shell_command_node(node, folders[-1][1])
        if command.words or command.redirected_to:
            commands.append(command)
        if command.words in (("cd", "-"), ("popd",)):
            folders.append((_subshell_end(node) or len(line), folders[-2:][0][1]))
        elif command.words[:1] in (("cd",), ("pushd",)):
            target = next(iter(_find_operands(command.words[1:])), "~")
            entered = _join_paths(command.folder, target)
            folders.append((_subshell_end(node) or len(line), entered))
        if depth < MAX_DEPTH and (script := _find_inner_script(command)):
            inner = parse_shell(script, command.folder, depth + 1)
            commands += (nested._replace(start=command.start, end=command.end) for nested in inner)
    return commands


def find_shell_snippets(text: str, language: str | None) -> Iterator[tuple[int, str]]:
    """Yield each piece of shell code with its offset. A piece keeps its length in the file."""
    if language == "bash":
        yield 0, text
    elif language == "yaml":
        yield from _find_ci_steps(_CI_EXPRESSION.sub(lambda found: "_" * len(found[0]), text))
    elif recipes := _RECIPES.get(language or ""):
        if language == "make":  # a shell would run $(NAME) as a command
            text = _MAKE_VARIABLE.sub(r"${\1}", text).replace("$$", " $")
        yield from ((recipe.start(1), recipe[1]) for recipe in recipes.finditer(text))


def _join_paths(*paths: str) -> str:
    """Join paths. One that starts with `~` or an expansion does not depend on those before it."""
    starts = [n for n, path in enumerate(paths) if path.startswith(UNKNOWN_PATH_PREFIXES)]
    return posixpath.join(*paths[max(starts, default=0) :])


def _join_shell_words(words: Sequence[str]) -> str:
    """Join the words. An option that is only mentioned in a quoted message loses its dashes."""
    if words[0] in _PROGRAMS_WITH_MESSAGES:
        words = [_DASHES_IN_TEXT.sub("", word) for word in words]
    return " ".join(words).replace("\n", " ")


def _parse_shell_command_node(node: "SgNode", folder: str) -> ShellCommand:
    words: list[str] = []
    if node.kind() in _COMMAND_NODES:
        redirects = [*_find_redirects(node), *_find_trailing_redirects(node)]
        words = _read_shell_words(node)
    else:  # a loop or a group is redirected as a whole
        body = _last_shell_statement(node.field("body"))
        redirects = [] if body and body.kind() in _COMMAND_NODES else _find_redirects(node)
    outputs, stdin = [], None
    for redirect in redirects:
        if redirect.kind() != "file_redirect":
            stdin = _read_here_document(redirect)
            continue
        # The grammar parses arguments after a redirection as further destinations.
        target, *arguments = [
            *map(_unquote_shell_word, redirect.field_children("destination"))
        ] or [""]
        words += arguments
        if any(child.text() in _OUTPUT_OPERATORS for child in redirect.children()):
            outputs.append(target)
    span = node.range()
    end = max(part.range().end.index for part in (node, *redirects))
    written = " ".join(node.text().replace("\\\n", " ").split()) if words else ""
    return ShellCommand(
        _strip_wrapper_commands(words),
        span.start.index,
        end,
        folder,
        tuple(outputs),
        stdin,
        written,
    )


def _read_shell_words(command: "SgNode") -> list[str]:
    if command.kind() != "command":
        return [child.text() for child in command.children()]
    return [
        *map(
            _unquote_shell_word,
            (*command.field_children("name"), *command.field_children("argument")),
        )
    ]


def _find_redirects(node: "SgNode") -> list["SgNode"]:
    own = [child for child in node.children() if child.kind().endswith("_redirect")]
    return [*own, *(inner for redirect in own for inner in _find_redirects(redirect))]


def _find_trailing_redirects(command: "SgNode") -> list["SgNode"]:
    """The grammar attaches the redirections of a list's last command to the whole list."""
    statement = command.parent()
    while statement and statement.kind() in ("list", "pipeline", "negated_command"):
        statement = statement.parent()
    if statement is None or statement.kind() != "redirected_statement":
        return []
    last = _last_shell_statement(statement.field("body"))
    return _find_redirects(statement) if last and last.range() == command.range() else []


def _last_shell_statement(node: "SgNode | None") -> "SgNode | None":
    while node and node.kind() in ("list", "pipeline", "negated_command"):
        node = node.children()[-1]
    return node


def _subshell_end(node: "SgNode") -> int | None:
    scopes = (a for a in node.ancestors() if a.kind() in ("subshell", "command_substitution"))
    return next((scope.range().end.index for scope in scopes), None)


def _read_here_document(redirect: "SgNode") -> str:
    if redirect.kind() == "herestring_redirect":
        return _unquote_shell_word(redirect.children()[-1])
    return "".join(child.text() for child in redirect.children() if child.kind() == "heredoc_body")


def _unquote_shell_word(node: "SgNode") -> str:
    """Remove a word's quotes. Expansions are kept, except that `$(cat <<EOF …)` gives its text."""
    text = node.text()
    match node.kind():
        case "command_name" | "concatenation":
            return "".join(map(_unquote_shell_word, node.children()))
        case "word" if "\\" in text:
            return re.sub(r"\\(.)", r"\1", text)
        case "raw_string":
            return text[1:-1]
        case "ansi_c_string":
            escaped = text[2:-1].encode("latin-1", "backslashreplace")
            return codecs.decode(escaped, "unicode_escape", "replace")
        case "string":
            for part in node.children():
                if part.kind() == "command_substitution" and (body := _read_cat_heredoc_text(part)):
                    return text[1:-1].replace(part.text(), body)
            return re.sub(r'\\(?:\n|([\\"$`]))', r"\1", text[1:-1])
    return text


def _read_cat_heredoc_text(substitution: "SgNode") -> str:
    is_cat = substitution.text()[2:].split()[:1] == ["cat"]
    body = substitution.find(kind="heredoc_body") if is_cat else None
    return body.text().rstrip("\n") if body else ""


def _strip_wrapper_commands(words: Sequence[str]) -> tuple[str, ...]:
    """Remove leading assignments and wrappers, and reduce the program to its base name."""
    while words:
        program = posixpath.basename(words[0])
        if "=" in words[0] and _ASSIGNMENT.match(words[0]):
            words = words[1:]
        elif program in _WRAPPERS and (program, *words[1:2]) != ("command", "-v"):
            rest = _skip_options(words[1:], _WRAPPERS[program])[program == "timeout" :]
            if not rest:
                return (program, *words[1:])
            words = rest
        else:
            return (program, *words[1:])
    return ()


def _skip_options(words: Sequence[str], with_value: str) -> Sequence[str]:
    index = 0
    while index < len(words) and words[index].startswith("-"):
        index += 2 if words[index] in with_value.split() else 1
    return words[index:]


def _cli_option_values(words: Sequence[str], option: re.Pattern[str]) -> list[str]:
    """Return an option's values: the attached text in the pattern's group, or the next word."""
    rest = iter(words)
    return [found[1] or next(rest, "") for found in map(option.fullmatch, rest) if found]


def _find_operands(words: Sequence[str], with_value: str = "") -> list[str]:
    operands = []
    while words := _skip_options(words, with_value):
        operands.append(words[0])
        words = words[1:]
    return [operand for operand in operands if operand]


def _find_inner_script(command: ShellCommand) -> str | None:
    program, *arguments = command.words or [""]
    if program == "eval":
        return " ".join(arguments)
    if program not in _SHELLS:
        return None
    scripts = _find_operands(arguments, "-o -eo -euo -O")
    if any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in arguments):
        return next(iter(scripts), None)
    return None if scripts else command.stdin


def _find_command_file_writes(words: Sequence[str]) -> Iterator[FileWrite]:
    program, *arguments = words
    match program:
        case "tee" | "touch" | "truncate":
            yield from map(FileWrite, _find_operands(arguments, "-s -d -r -t"))
        case "rm" | "unlink":
            yield from (FileWrite(path, deleted=True) for path in _find_operands(arguments))
        case "cp" | "mv":
            yield from _find_copy_writes(arguments, moved=program == "mv")
        case "sed" | "gsed" | "perl":
            yield from map(FileWrite, _find_in_place_edits(arguments))


def _find_copy_writes(arguments: Sequence[str], *, moved: bool) -> Iterator[FileWrite]:
    sources = _find_operands(arguments, "-t")
    if "-t" in arguments[:-1]:
        sources.append(arguments[arguments.index("-t") + 1] + "/")
    if len(sources) > 1:
        destination = sources.pop()
        names = tuple(posixpath.basename(source.rstrip("/")) for source in sources)
        yield FileWrite(destination, names=names)
        yield from (FileWrite(source, deleted=True) for source in sources if moved)


def _find_in_place_edits(arguments: Sequence[str]) -> list[str]:
    if not any(re.match(r"-[a-zE0]*i|--in-place", word) for word in arguments):
        return []
    script_options = [w for w in arguments if re.fullmatch(r"-[a-zE]*[ef]|--expression", w)]
    operands = _find_operands(arguments, " ".join(script_options))
    has_script = script_options or any(word.startswith("--expression=") for word in arguments)
    return operands if has_script else operands[1:]


def _find_ci_steps(text: str) -> Iterator[tuple[int, str]]:
    """Use the parser's events, so that the steps before a syntax error are still found."""
    import yaml

    keys: list[str | None] = []  # one per open collection; None while a key is expected
    is_mapping: list[bool] = []
    try:
        for event in yaml.parse(text, yaml.SafeLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                is_mapping.append(isinstance(event, yaml.MappingStartEvent))
                keys.append(None if is_mapping[-1] or not keys else keys[-1])
                continue
            if isinstance(event, yaml.CollectionEndEvent):
                del keys[-1], is_mapping[-1]
            if keys and isinstance(event, yaml.ScalarEvent) and keys[-1] in _CI_STEP_KEYS:
                yield _read_yaml_scalar(text, event)
            if keys and is_mapping[-1]:
                keys[-1] = getattr(event, "value", "") if keys[-1] is None else None
    except yaml.YAMLError:
        return


def _read_yaml_scalar(text: str, event: Any) -> tuple[int, str]:
    start, end = event.start_mark.index, event.end_mark.index
    if event.style in ("|", ">"):
        start = text.find("\n", start, end) + 1 or end
    elif event.style:
        start, end = start + 1, end - 1
    script = text[start:end]
    return start, script if event.style == "|" else script.replace("\n", " ")
