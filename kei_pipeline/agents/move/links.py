"""Keep links working when a section moves: those in it, and those to its headings."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from kei_pipeline.agents.move.rewrite import FileRewrite, start_rewrite
from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.markers import REGION_END, is_generated, strip_generated_region
from kei_pipeline.sources.project import list_project_files
from kei_pipeline.text.links import heading_anchor, replace_link_addresses
from kei_pipeline.text.markdown import Heading, parse_inline_markdown, plain_text
from kei_pipeline.workspace import Workspace, real_path

_URL_OR_HOME = re.compile(r"[A-Za-z][\w+.-]*:|//|~")
_MARKDOWN_SUFFIXES = (".md", ".mdc", ".mdx", ".markdown")


class LinkUpdater:
    """Knows where the headings of a file will be after some of them have moved."""

    def __init__(
        self,
        workspace: Workspace,
        source: str,
        destination: str,
        headings: Sequence[Heading],
        copied: Sequence[Heading],
        moved: Sequence[Heading],
    ) -> None:
        """`copied` are the headings above the section, which both files will have."""
        self._workspace = workspace
        self._linked_folder = workspace.absolute(source).parent
        self._source = real_path(workspace.absolute(source))
        self._destination = real_path(workspace.absolute(destination))
        before = _assign_anchors(headings)
        staying = _assign_anchors([each for each in headings if each not in moved])
        arriving = _assign_anchors([*copied, *moved])
        self._targets = {before[each]: (self._source, staying[each]) for each in staying}
        self._targets |= {before[each]: (self._destination, arriving[each]) for each in moved}

    def update_section(self, text: str) -> str:
        """Return the moved text, with links that lead from its new file to where they did."""

        def update(address: str) -> str:
            if redirected := self._redirect(address, self._source, self._destination):
                return redirected
            if _URL_OR_HOME.match(address) or address.startswith("/"):
                return address
            # If the source is a symbolic link, its author may have started from either folder.
            path = unquote(re.split("[#?]", address)[0])
            folders = (self._source.parent, self._linked_folder)
            folder = next((each for each in folders if os.path.exists(each / path)), folders[0])
            return f"{_link(self._destination, folder)}/{address.removeprefix('./')}"

        return replace_link_addresses(text, update)

    def update_remainder(self, text: str) -> str:
        return self._update_incoming_links(text, self._source)

    def rewrite_other_files(self) -> Iterator[FileRewrite]:
        """Yield a change for each Markdown file of the project that links to a moved heading."""
        for path in list_project_files(self._workspace):
            file = self._workspace.root / path
            if not path.endswith(_MARKDOWN_SUFFIXES) or real_path(file) != file:
                continue
            with suppress(KeiError):  # a file that cannot be read has no link that works
                rewrite = start_rewrite(self._workspace, path)
                if file != self._source and ".md#" in rewrite.before.lower():
                    after = self._update_incoming_links(rewrite.before, file)
                    if after != rewrite.before and not is_generated(rewrite.before):
                        yield rewrite._replace(after=after)

    def _update_incoming_links(self, text: str, file: Path) -> str:
        def update(part: str) -> str:
            return replace_link_addresses(part, lambda to: self._redirect(to, file, file) or to)

        if strip_generated_region(text) == text:
            return update(text)
        # `kei build` would take a change in its region for a person's, and stop updating it.
        before, begin, rest = text.partition("<!-- kei:begin ")
        region, end, after = rest.partition(REGION_END)
        return update(before) + begin + region + end + update(after)

    def _redirect(self, address: str, old_file: Path, new_file: Path) -> str | None:
        """Return the new address of a link to an anchor in the source, if it needs one."""
        path, _, anchor = map(unquote, address.partition("#"))
        if not anchor or _URL_OR_HOME.match(address) or not path.isprintable():
            return None
        folder = self._workspace.root if path.startswith("/") else old_file.parent
        if (real_path(folder / path.lstrip("/")) if path else old_file) != self._source:
            return None
        target, new_anchor = self._targets.get(anchor.lower(), (self._source, anchor))
        if (target, new_anchor.lower(), new_file) == (self._source, anchor.lower(), old_file):
            return None
        return f"{'' if target == new_file else _link(new_file, target)}#{new_anchor}"


def _assign_anchors(headings: Sequence[Heading]) -> dict[Heading, str]:
    """Number repeated headings as GitHub does: `notes`, `notes-1`, `notes-2`."""
    anchors: dict[Heading, str] = {}
    counts = Counter[str]()
    for heading in headings:
        anchor = heading_anchor(plain_text(parse_inline_markdown(heading.text)))
        anchors[heading] = f"{anchor}-{counts[anchor]}" if counts[anchor] else anchor
        counts[anchor] += 1
    return anchors


def _link(origin: Path, target: Path) -> str:
    return quote(os.path.relpath(target, origin.parent).replace(os.sep, "/"))
