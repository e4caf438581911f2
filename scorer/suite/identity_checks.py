"""An immutable value is a new object each time it crosses, so `is not` may hold here and not in one process. Python has
no hook for `is`, so the tests are compiled with calls that show us what they compare."""

from __future__ import annotations

import _ast  # Unlike `ast`, it costs nothing to load.
import builtins
from importlib.machinery import SourceFileLoader

from proctor_bridge.values import VALUES, full_name, is_alike

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    from proctor_bridge.side import Side

CAUSE = "`is` and `id` cannot tell whether two copies of an immutable value are one object"
COMPARERS = ("assertIs", "assertIsNot", "is_", "is_not")
WORDS = {word.encode() for word in ("is", "id", *COMPARERS)}
ONLY_WORDS = bytes(code if chr(code).isalnum() or chr(code) == "_" else ord(" ") for code in range(256))


def _at(place: Any, node: Any) -> Any:
    for name in place._attributes:
        setattr(node, name, getattr(place, name))
    return node


def _call(name: str, *operands: Any) -> Any:
    first = operands[0]
    return _at(first, _ast.Call(_at(first, _ast.Name(f"@{name}", _ast.Load())), list(operands), []))


def _is_singleton(node: object) -> bool:
    return isinstance(node, _ast.Constant) and (node.value is None or type(node.value) is bool)


def _rewrite_comparison(node: Any) -> None:
    operands = [node.left, *node.comparators]
    if len(operands) > 2:
        node.left, *node.comparators = (_call("identified", operand) for operand in operands)
    elif not any(map(_is_singleton, operands)):
        node.left, node.comparators = _call("identical", *operands), [_at(node, _ast.Constant(True))]


def _rewrite_call(node: Any) -> None:
    name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
    if name == "id" and isinstance(node.func, _ast.Name) and len(node.args) == 1:
        node.args = [_call("identified", *node.args)]
    elif name in COMPARERS and len(node.args) > 1:
        node.args[:2] = [_at(node, _ast.Starred(_call("compared", *node.args[:2]), _ast.Load()))]


def may_compare(source: bytes) -> bool:
    return not WORDS.isdisjoint(source.translate(ONLY_WORDS).split())


def rewrite(tree: object) -> None:
    nodes = [tree]
    for node in nodes:
        for name in getattr(node, "_fields", ()):
            value = getattr(node, name, None)
            nodes += [item for item in (value if type(value) is list else [value]) if isinstance(item, _ast.AST)]
    for node in nodes:
        if isinstance(node, _ast.Compare) and any(isinstance(op, _ast.Is | _ast.IsNot) for op in node.ops):
            _rewrite_comparison(node)
        elif isinstance(node, _ast.Call) and not any(isinstance(item, _ast.Starred) for item in node.args):
            _rewrite_call(node)


def compile_test(source: bytes, path: str) -> CodeType:
    tree: Any = source
    if may_compare(source):
        rewrite(tree := compile(source, path, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True))
    code: CodeType = compile(tree, path, "exec", dont_inherit=True)
    return code


def watch(side: Side, root: str) -> None:
    """Defines what rewritten code calls, and rewrites the modules below `root` that Python itself imports."""

    def compared(one: Any, other: Any) -> tuple[object, object]:
        are_nan = type(one) is type(other) is float and one != one and other != other
        if one is not other and (are_nan or is_alike(one, other)):
            side.doubt(CAUSE)
        return one, other

    def identical(one: object, other: object) -> bool:
        compared(one, other)
        return one is other

    def identified(value: object) -> object:
        if full_name(type(value)) in VALUES or issubclass(type(value), tuple):
            side.doubt(CAUSE)
        return value

    def source_to_code(loader: Any, source: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        if str(path).startswith(root) and type(source) is bytes:
            return compile_test(source, path)
        return usual(loader, source, path, *args, **kwargs)

    vars(builtins).update({f"@{function.__name__}": function for function in (compared, identical, identified)})
    usual: Any = SourceFileLoader.source_to_code
    SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment]
