"""The sections of a rule file that can be moved: a heading of any level, with all that is below it.

Sections nest as their headings do. Fragments do not: one runs to the next `##`, so it can end with
the start of a `#` chapter, and a chapter can contain several fragments.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from kei_pipeline.agents.outline import FragmentOutline
from kei_pipeline.records import Fragment, Rule, SourceFile
from kei_pipeline.sources.fragments import parse_source, split_into_fragments
from kei_pipeline.sources.moved_sections import INDEX_HEADING
from kei_pipeline.sources.rules.extract import extract_rules
from kei_pipeline.sources.rules.headings import get_heading_text
from kei_pipeline.text.markdown import Heading, MarkdownBlock, parse_inline_markdown

_MIN_TOPIC_WORDS = 3  # a shorter subheading, such as "Setup", needs its parent's heading


@dataclass(eq=False)
class Section:
    name: str
    """The name of its fragment or subsection, as a manifest would give it."""
    heading: Heading
    fragment: Fragment
    """The fragment that contains its heading."""
    parent: "Section | None"
    line: int
    start: int
    """Its first line, which is above `line` if a comment keeps its name."""
    end: int
    """The line after its last line."""
    is_title: bool
    children: list["Section"] = field(default_factory=list)

    @property
    def title(self) -> str:
        """Its heading as plain text, without a number or an emoji."""
        text = parse_inline_markdown(self.heading.text)
        return get_heading_text(MarkdownBlock("heading", self.line, text=text))

    @property
    def topic(self) -> str:
        """A title that is clear outside its file."""
        if self.parent is None or self.parent.is_title:
            return self.title
        is_clear = len(re.findall(r"\w+", self.title)) >= _MIN_TOPIC_WORDS
        return self.title if is_clear else f"{self.parent.title}: {self.title}"

    @property
    def ancestors(self) -> list["Section"]:
        """The sections that contain it, the outermost first."""
        return [*self.parent.ancestors, self.parent] if self.parent else []

    def walk(self) -> Iterator["Section"]:
        """Yield the section, and every section inside it."""
        yield self
        for child in self.children:
            yield from child.walk()


class SectionedFile:
    """A rule file with its fragments, rules and sections."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self.lines = file.text.split("\n")
        self.document = parse_source(file)
        parsed = extract_rules(split_into_fragments(self.document), self.document)
        self.fragments, self.rules = parsed.fragments, parsed.rules
        self.sections = list(self._find_sections())
        self.lines_by_name = {each.name: each.line for each in self.sections if not each.is_title}
        self.lines_by_name |= {each.name: each.line for each in self.fragments}

    def get_text(self, start: int, end: int) -> str:
        return "\n".join(self.lines[start - 1 : end - 1]).strip("\n")

    def list_rules(self, section: Section) -> list[Rule]:
        return [rule for rule in self.rules if section.line <= rule.line < section.end]

    def _find_sections(self) -> Iterator[Section]:
        names = dict(self._name_headings())
        comment_lines = dict(self.file.kept_names)
        open_sections: list[Section] = []
        for heading in self.document.headings:
            line = self.document.front_matter.body_line + heading.first
            above = next((n for n in range(line - 1, 0, -1) if self.lines[n - 1].strip()), 0)
            start = above if above in comment_lines else line
            level = 0 if heading.text == INDEX_HEADING else heading.level  # it is in no chapter
            while open_sections and open_sections[-1].heading.level >= level:
                open_sections.pop().end = start
            is_title = heading is self.document.headings[0] and level == 1 and start == line
            if level and (line in names or (is_title and self.fragments)):
                name, fragment = names.get(line, ("", self.fragments[0]))
                parent = open_sections[-1] if open_sections else None
                end = len(self.lines) + 1
                section = Section(name, heading, fragment, parent, line, start, end, is_title)
                if parent:
                    parent.children.append(section)
                open_sections.append(section)
                yield section

    def _name_headings(self) -> Iterator[tuple[int, tuple[str, Fragment]]]:
        for fragment in self.fragments:
            for subsection in FragmentOutline(fragment, ()).subsections.values():
                yield subsection.line, (subsection.name, fragment)
            if fragment.heading:
                yield fragment.line, (fragment.name, fragment)
