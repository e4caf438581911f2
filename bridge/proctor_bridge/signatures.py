"""What `inspect.signature` finds in a stand-in. Of annotations, only strings and the classes of plain data cross."""

from __future__ import annotations

from importlib import import_module

from .side import PLAIN_CLASSES, Side, home_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _annotation(annotation: object) -> tuple[object, ...]:
    home = home_of(annotation) if isinstance(annotation, type) else None
    is_plain = annotation is None or type(annotation) is str or (home and home[1] in PLAIN_CLASSES.get(home[0], ()))
    return (annotation,) if is_plain else ()


def take_apart(function: object, side: Side) -> object:
    """A default or an annotation is a tuple of one item, or of none."""
    try:
        signature = import_module("inspect").signature(function)
    except (TypeError, ValueError) as error:
        raise AttributeError("__signature__") from error
    parameters = tuple(
        (each.name, int(each.kind), () if each.default is each.empty else (each.default,), _annotation(each.annotation))
        for each in signature.parameters.values()
    )
    side.show_defaults([default for each in parameters for default in each[2]])
    return parameters, _annotation(signature.return_annotation)


def rebuild(parameters: Any, returns: Any) -> object:
    inspect = import_module("inspect")
    empty = inspect.Parameter.empty
    return inspect.Signature(
        [
            inspect.Parameter(name, kind, default=(*default, empty)[0], annotation=(*annotation, empty)[0])
            for name, kind, default, annotation in parameters
        ],
        return_annotation=(*returns, empty)[0],
    )
