"""Names and targets, as the code spells them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import libcst as cst


def dotted_name(node: cst.CSTNode | None) -> str:
    """As `self.vocab`. Empty for any other expression."""
    if type(node) is cst.Attribute:
        owner = dotted_name(node.value)
        return owner and f"{owner}.{node.attr.value}"
    return node.value if type(node) is cst.Name else ""


def unpacked(targets: Iterable[cst.CSTNode]) -> Iterator[cst.CSTNode]:
    """The names, attributes and items that assignments to these targets store to."""
    for target in targets:
        if type(target) is cst.Tuple or type(target) is cst.List:
            yield from unpacked(element.value for element in target.elements)
        else:
            yield target


def root_name(node: cst.CSTNode) -> str:
    """The name that a chain of attributes, items and calls starts from. Empty if there is none."""
    while isinstance(node, cst.Attribute | cst.Subscript | cst.Call):
        node = node.func if isinstance(node, cst.Call) else node.value
    return node.value if isinstance(node, cst.Name) else ""
