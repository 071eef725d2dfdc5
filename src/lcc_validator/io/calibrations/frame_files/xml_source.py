"""XML whose attributes can be changed in place."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, Iterator
from xml.parsers import expat

from lcc_validator.errors import InputError
from lcc_validator.io.calibrations.frame_files.records import Edit

_MAX_NESTING = 100  # Robots' files have fewer than ten levels.
_TAG_NAME = re.compile(rb"<[^\s/>]+")
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")


@dataclass(eq=False)
class Element:
    tag: str
    attributes: dict[str, str]
    line: int
    source: bytes
    start: int
    """Where its `<` stands in the source."""
    children: list[Element] = field(default_factory=list)

    def child(self, tag: str) -> Element | None:
        return next((child for child in self.children if child.tag == tag), None)

    def descendants(self) -> Iterator[Element]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def set(self, name: str, value: str) -> Edit:
        """Give an attribute another value, or add it after the last one."""
        spans, end = self._spans()
        return Edit(*spans[name], value) if name in spans else Edit(end, end, f' {name}="{value}"')

    def span(self, name: str) -> tuple[int, int]:
        """Where an attribute's value stands, between its quotes."""
        return self._spans()[0][name]

    def prepend(self, markup: str) -> Edit:
        """Add a first child, on the line of the start tag."""
        at = self.source.index(b">", self._spans()[1]) + 1
        return Edit(at, at, markup)

    def _spans(self) -> tuple[dict[str, tuple[int, int]], int]:
        spans, match = {}, _TAG_NAME.match(self.source, self.start)
        assert match is not None
        at = match.end()
        while match := _ATTRIBUTE.match(self.source, at):
            spans[match[1].decode(errors="replace")], at = (match.start(2) + 1, match.end(2) - 1), match.end()
        return spans, at


def parse_xml(source: bytes) -> Element:
    """The root element."""
    parser, blank = expat.ParserCreate(), len(source) - len(source.lstrip())  # XML allows no space before its header.
    open_elements = [Element("", {}, 0, source, 0)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(open_elements) > _MAX_NESTING:
            raise InputError("its elements are nested too deeply")
        line = parser.CurrentLineNumber + source.count(b"\n", 0, blank)
        element = Element(tag, attributes, line, source, blank + parser.CurrentByteIndex)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def refuse_entity(*_: Any) -> None:
        raise InputError("it declares XML entities, which are not read")

    parser.StartElementHandler, parser.EntityDeclHandler = start, refuse_entity
    parser.EndElementHandler = lambda tag: open_elements.pop()
    try:
        parser.Parse(source[blank:], True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # The last two are for an encoding that it lacks.
        raise InputError(f"not valid XML: {error}") from error
    return open_elements[0].children[0]
