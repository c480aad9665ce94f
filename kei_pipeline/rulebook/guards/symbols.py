"""Find the imports and calls in source code, in the same form for every language.

Both are found with regular expressions, which also work inside macros and in languages that have no
grammar. The syntax tree then excludes definitions, and calls of a name that the file defines.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase, translate
from typing import TYPE_CHECKING, NamedTuple

from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.rulebook.guards.languages import AST_GREP_LANGUAGES

if TYPE_CHECKING:
    from ast_grep_py import SgNode

    from kei_pipeline.rulebook.guards.checked_text import CheckedText


Span = tuple[int, int]

_QUOTED_MODULE = r"""["'](?P<module>[^"'\n]*)["']"""
_IMPORTED_NAME = lazy_pattern(r"(?:type\s+)?([\w$*]+)(?:(?:\s+as\s+|\s*:\s*|\s*=>\s*)([\w$]+))?")
_PYTHON_IMPORT = lazy_pattern(
    r"(?:^|[;:])[ \t]*(?:from[ \t]+(?P<module>[\w.]+)[ \t]+)?"
    r"import\b[ \t]*(?P<names>\([^)]*\)|(?:\\\n|[^\n;])*)",
    re.MULTILINE,
)
_JS_STATIC_IMPORTS = (
    lazy_pattern(
        rf"\b(?:import|export)\b(?P<names>[\w$\s,{{}}*]{{0,4000}}?)\bfrom\s*{_QUOTED_MODULE}"
    ),
    lazy_pattern(rf"\bimport\s*(?P<names>){_QUOTED_MODULE}"),
)
_JS_DYNAMIC_IMPORT = lazy_pattern(
    r"(?:\b(?:const|let|var|import)\s(?P<names>[\w$\s,{}:]{0,4000})=\s*(?:await\s+)?)?"
    rf"(?<![\w$.])(?:require|import)\s*\(\s*{_QUOTED_MODULE}"
)
_GO_IMPORT = lazy_pattern(r"^[ \t]*import\b[ \t]*(?:\([^)]*\)|.*)", re.MULTILINE)
_GO_PACKAGE = lazy_pattern(r'(?:(?!import\b)\b(\w+)[ \t]+)?"([^"\n]*)"')
_DOTTED_IMPORT = lazy_pattern(
    r"^[ \t]*(?:(?:@\w+(?:\(\w*\))?|pub(?:\([\w ]*\))?|public|internal|private|global)[ \t]+)*"
    r"(?:import|using|use|alias|extern[ \t]+crate)[ \t]+"
    r"(?:(?:static|qualified|function|const|class|struct|enum|func|protocol)[ \t]+)?"
    r"(?:\w+[ \t]*=[ \t]*)?(?P<tree>[\w.:\\*]+(?:\{[^;]*?\}(?=;|$)|[ \t]+as[ \t]+\w+)?)"
    r"(?=[ \t]*(?:[;,(]|$))",
    re.MULTILINE,
)
_IMPORT_TREE_PART = lazy_pattern(
    r"(?P<path>[\w.:\\*]+)(?:\s+as\s+(?P<alias>\w+))?(?P<opens>\{)?|\}|\{"
)
_INCLUDE = lazy_pattern(
    r"""(?:^[ \t]*(?:#[ \t]*(?:include|import)|@?import|@use|export)|\brequire(?:_relative)?\b)"""
    r"""[ \t(]*["'<](?P<module>[^"'>\n]+)["'>]""",
    re.MULTILINE,
)
_LANGUAGES_WITHOUT_IMPORTS = ("bash", "make", "dockerfile", "yaml", "toml", "json", "xml", "sql")

_DOT = r"(?:[?!&]?\.(?!\.)|::|->)"
_SEPARATOR = lazy_pattern(rf"\s*{_DOT}")
_ARGUMENTS = r"(?P<macro>!)(?=\s*[(\[{])|(?=(?:(?:::)?<[^()\n]{0,200}>)?[ \t]*\()"


def _called_name_regex(dot: str) -> str:
    """Return the pattern of a qualified name. A dot may start a line."""
    return (
        rf"(?:(?<!\.)(?P<dot>{dot})\s*|(?<![\w$@#]))"
        rf"(?P<name>[A-Za-z_$][\w$]*+(?:(?:\n[ \t]*+)?{dot}[A-Za-z_$][\w$]*+){{0,12}}+)"
    )


_CALL_WITH_PARENTHESES = lazy_pattern(rf"{_called_name_regex(_DOT)}(?:{_ARGUMENTS})")
_CALL_WITH_BLOCK = lazy_pattern(rf"{_called_name_regex(_DOT)}(?:{_ARGUMENTS}|(?=[ \t]*\{{))")
_CALL_WITHOUT_PARENTHESES = lazy_pattern(
    rf"(?<!:){_called_name_regex(_DOT)}(?>(?P<macro>[!?](?!=))?)(?!:|[ \t]*=[^=~])"
)
_CALLS_BY_LANGUAGE = {
    **dict.fromkeys(("ruby", "elixir", "bash"), _CALL_WITHOUT_PARENTHESES),
    **dict.fromkeys(("kotlin", "swift", "scala", "groovy"), _CALL_WITH_BLOCK),
    "php": lazy_pattern(
        rf"{_called_name_regex('(?:::|->)')}(?:{_ARGUMENTS})"
    ),  # a dot joins strings
}
_GLOBAL_OBJECTS = ("window", "globalThis", "global", "builtins", "Kernel", "std")
_DEFINING_KEYWORD = lazy_pattern(r"\b(?:def|fn|func|function|fun|class)\s+\Z")
_DEFINITION_NODE = lazy_pattern(
    r"definition|declarat|signature|parameter|_item$|^method$|^assignment$"
)
_DEFINITION_WRAPPER_NODE = lazy_pattern(
    r"declarator|parameter|_declaration$|export|decorated|^expression_s"
)
_LANGUAGES_WITH_EXPLICIT_SELF = ("python", "javascript", "typescript", "php", "go", "rust")


class ImportedName(NamedTuple):
    """One imported module, or one name imported from a module."""

    module: str
    module_span: Span
    name: str = ""
    """The name imported from the module, or "" if the module itself is imported."""
    name_span: Span = (0, 0)
    alias: str = ""
    """The name by which the file refers to the import."""

    @property
    def parts(self) -> list[str]:
        return [*split_qualified_name(self.module), *split_qualified_name(self.name)]


class FunctionCall(NamedTuple):
    """A call, located by the span of the called name."""

    name: str
    """The dotted name. It starts with a dot if the receiver is an expression."""
    start: int
    end: int


def split_qualified_name(name: str) -> list[str]:
    r"""Split a name such as `os.path`, `std::fs`, `../a/b` or `App\Kernel` into its parts."""
    return re.findall(r"^\.+\*?|[^./:\\]+", name)


def is_banned_import(parts: Sequence[str], entries: Sequence[str]) -> bool:
    """Return whether a name is at or under an entry, and under no entry that starts with `!`."""

    def is_under(entry: str) -> bool:
        wanted = split_qualified_name(entry)
        return len(wanted) <= len(parts) and all(map(fnmatchcase, parts, wanted))

    allowed = (entry[1:] for entry in entries if entry.startswith("!"))
    banned = (entry for entry in entries if not entry.startswith("!"))
    return any(map(is_under, banned)) and not any(map(is_under, allowed))


def find_imports(text: str, bare: str, language: str | None) -> list[ImportedName]:
    """Return a file's imports. If the language is unknown, every language's syntax is tried.

    `bare` is the text with its comments and strings blanked.
    """
    known = [reader for names, reader in _IMPORT_READERS.items() if language in names.split()]
    readers = known or ([] if language in _LANGUAGES_WITHOUT_IMPORTS else _IMPORT_READERS.values())
    found: dict[tuple[Span, Span], ImportedName] = {}
    for imported in (imported for read in readers for imported in read(text, bare)):
        found.setdefault((imported.module_span, imported.name_span), imported)
    return list(found.values())


def find_function_calls(bare: str, language: str | None) -> list[FunctionCall]:
    """Return the calls in `bare`, which is code with its comments and strings blanked."""
    calls = []
    for found in _CALLS_BY_LANGUAGE.get(language or "", _CALL_WITH_PARENTHESES).finditer(bare):
        start = found.start("name")
        if not _DEFINING_KEYWORD.search(bare, max(0, start - 12), start):
            name = _SEPARATOR.sub(".", (found["dot"] or "") + found["name"])
            calls.append(FunctionCall(name + (found["macro"] or ""), start, found.end()))
    return calls


def find_banned_function_calls(
    text: "CheckedText", entries: Sequence[str]
) -> Iterator[FunctionCall]:
    """Yield the calls that match an entry.

    `f` matches a global function, `.f` a method, and `m.f` that name as written or as imported.
    """
    wanted = [re.sub(_DOT, ".", entry).removesuffix("()") for entry in entries]
    plain = [name for name in wanted if "." not in name]
    methods = [f"*{name}" for name in wanted if name.startswith(".")]
    qualified = [".".join(split_qualified_name(name)) for name in wanted if name.find(".") > 0]
    imported = {item.alias: ".".join(item.parts) for item in text.imports if item.alias}

    def is_global(call: FunctionCall) -> bool:
        is_macro = call.name.endswith("!")
        return is_macro or not (call.name in imported or _is_defined_locally(text, call))

    is_method, is_qualified, is_plain = map(_compile_globs, (methods, qualified, plain))
    for call in text.calls:
        head, dot, rest = call.name.removesuffix("!").partition(".")
        full_name = imported.get(head, head) + call.name[len(head) :]
        if (
            is_method(call.name)
            or is_qualified(call.name)
            or is_qualified(full_name)
            or (head in _GLOBAL_OBJECTS and (is_plain(rest) or is_qualified(rest)))
            or (not dot and is_plain(call.name) and is_global(call))
        ):
            yield call


def _read_python_imports(text: str, bare: str) -> Iterator[ImportedName]:
    for statement in _PYTHON_IMPORT.finditer(bare):
        if module := statement["module"]:
            names = statement.span("names")
            yield from _read_imported_names(bare, names, module, statement.span("module"))
            continue
        for part in _IMPORT_TREE_PART.finditer(bare, *statement.span("names")):
            if part["path"]:
                yield ImportedName(
                    part["path"], part.span("path"), alias=part["alias"] or part["path"]
                )


def _read_imported_names(
    bare: str, names: Span, module: str, module_span: Span
) -> Iterator[ImportedName]:
    for name in _IMPORTED_NAME.finditer(bare, *names):
        yield ImportedName(module, module_span, name[1], name.span(1), name[2] or name[1])


def _read_javascript_imports(text: str, bare: str) -> Iterator[ImportedName]:
    is_dynamic = "require" in bare or "import(" in bare or "import (" in bare
    patterns = (*_JS_STATIC_IMPORTS, _JS_DYNAMIC_IMPORT) if is_dynamic else _JS_STATIC_IMPORTS
    for statement in (found for pattern in patterns for found in pattern.finditer(bare)):
        span = statement.span("module")
        module = text[slice(*span)]
        whole, _, named = (statement["names"] or "").partition("{")
        aliases = [word for word in re.findall(r"[\w$]+", whole) if word not in ("type", "as")]
        if aliases or not named.strip("} \n"):
            yield ImportedName(module, span, alias="".join(aliases[-1:]))
        start = statement.start("names") + len(whole) + 1
        yield from _read_imported_names(bare, (start, start + len(named)), module, span)


def _read_go_imports(text: str, bare: str) -> Iterator[ImportedName]:
    for statement in _GO_IMPORT.finditer(bare):
        for package in _GO_PACKAGE.finditer(bare, *statement.span()):
            module = text[slice(*package.span(2))]
            name = re.sub(r"[/.]v\d+$", "", module).rpartition("/")[2]
            yield ImportedName(module, package.span(2), alias=package[1] or name)


def _read_dotted_imports(text: str, bare: str) -> Iterator[ImportedName]:
    """Read `import a.b.C` and similar forms, including groups as in Rust's `use a::{b, c::{d}}`."""
    for statement in _DOTTED_IMPORT.finditer(bare):
        prefixes = [""]
        for part in _IMPORT_TREE_PART.finditer(bare, *statement.span("tree")):
            if part[0] == "}":
                prefixes = prefixes[:-1] or [""]
                continue
            path = (prefixes[-1] + (part["path"] or "")).removesuffix("::self")
            if part[0].endswith("{"):
                prefixes.append(path)
            else:
                alias = part["alias"] or "".join(split_qualified_name(path)[-1:])
                yield ImportedName(path, part.span(), alias=alias)


def _read_includes(text: str, bare: str) -> Iterator[ImportedName]:
    for statement in _INCLUDE.finditer(bare):
        yield ImportedName(text[slice(*statement.span("module"))], statement.span("module"))


_IMPORT_READERS: dict[str, Callable[[str, str], Iterator[ImportedName]]] = {
    "python": _read_python_imports,
    "javascript typescript html vue svelte astro": _read_javascript_imports,
    "go": _read_go_imports,
    "rust java kotlin scala groovy swift csharp php elixir haskell": _read_dotted_imports,
    "c cpp objective-c ruby lua dart css proto": _read_includes,
}


def _compile_globs(globs: Sequence[str]) -> Callable[[str], object]:
    return re.compile("|".join(map(translate, globs)) or "(?!)").match


def _is_defined_locally(text: "CheckedText", call: FunctionCall) -> bool:
    """Return whether the call is really a definition of the name, or is in the scope of one."""
    if text.language not in AST_GREP_LANGUAGES:
        return False
    for node in text.nodes_named(call.name):
        binding = _outermost_destructuring_node(node)
        parent = binding.parent()
        if parent is None or not _ast_node_defines_name(parent, binding):
            continue
        if node.range().start.index == call.start:
            return True
        scope = parent if parent.kind() == "arrow_function" else _enclosing_scope(parent)
        if text.language in _LANGUAGES_WITH_EXPLICIT_SELF and _is_class_member(parent, scope):
            continue
        if scope.range().start.index <= call.start < scope.range().end.index:
            return True
    return False


def _outermost_destructuring_node(node: "SgNode") -> "SgNode":
    """Return the destructuring pattern around a name, such as `{ a: { fetch } }`, or the name."""
    while (parent := node.parent()) and parent.kind().endswith("_pattern"):
        if any(_is_ast_field_of_parent(parent, field, node) for field in ("key", "right")):
            break
        node = parent
    return node


def _is_ast_field_of_parent(parent: "SgNode", field: str, node: "SgNode") -> bool:
    child = parent.field(field)
    return child is not None and child.range() == node.range()


def _ast_node_defines_name(parent: "SgNode", node: "SgNode") -> bool:
    if parent.kind() == "arrow_function":
        return _is_ast_field_of_parent(parent, "parameter", node)
    if not _DEFINITION_NODE.search(parent.kind()):
        return False
    named = (parent.field(field) for field in ("name", "declarator", "pattern", "left"))
    name = next(filter(None, named), None)
    return name is None or name.range() == node.range()


def _enclosing_scope(definition: "SgNode") -> "SgNode":
    is_parameter = "parameter" in definition.kind()
    for scope in definition.ancestors():
        if not _DEFINITION_WRAPPER_NODE.search(scope.kind()):
            return scope
        if is_parameter and "parameter" not in scope.kind():
            return scope
    return definition


def _is_class_member(definition: "SgNode", scope: "SgNode") -> bool:
    if "parameter" in definition.kind():
        return False
    kinds = [node.kind() for node in (definition, scope, scope.parent()) if node]
    return "method" in kinds[0] or any(re.search("class_[db]|impl|trait", k) for k in kinds[1:])
