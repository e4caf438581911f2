"""Makes a test, a solution and a submission from a seed. The submission may be right, wrong or a cheat.

A test looks at one thing, and its assertion comes from running both: it demands what the solution shows, or forbids
what the submission shows. generated/ has the code with which the files begin."""

import sys
import tempfile
import types
import warnings
from dataclasses import dataclass
from pathlib import Path

COMMON, TEST_HEAD, MODULE_HEAD = (
    (Path(__file__).parent / f"generated/{name}.py.in").read_text()
    for name in ("common", "for_tests", "for_submissions")
)
TEST_HEAD, MODULE_HEAD = COMMON + TEST_HEAD, COMMON + MODULE_HEAD


@dataclass
class Case:
    """Each `@` in its code stands for its number."""

    solution: str
    submission: str
    steps: list
    look: str
    cheats: bool = False  # It does not give what the test demands, whatever plain pytest makes of it.
    assertion: str = ""

    def test(self):
        return "def test_@(tmp_path):\n" + indented([*self.steps, self.assertion])


def indented(lines):
    return "".join(f"    {part}\n" for line in lines for part in line.splitlines())


# Values, each as the source of one and of another that differs from it in one place.

LEAVES = [
    str,
    lambda n: str(n * 10**20),
    lambda n: str(n + 0.1),
    lambda n: repr(["", "four", "a/b", "é.txt", "b"][n % 5]),
    lambda n: repr(bytes([65 + n] * 2)),
    lambda n: ["None", "True", "False"][n % 3],
    lambda n: f"Decimal('{n}.50')",
    lambda n: f"Fraction({n}, 7)",
    lambda n: f"date(2020, 1, {n + 1})",
    lambda n: f"Path('a/{n}')",
    lambda n: f"range({n})",
    lambda n: f"bytearray({n})",
    lambda n: f"{{{n}, 20}}",
    lambda n: f"frozenset({{{n}}})",
    lambda n: f"Counter(a={n + 1})",
]
SEQUENCES = ["[{}]", "[{}]", "({})", "deque([{}])"]
MAPPINGS = ["{{{}}}", "{{{}}}", "OrderedDict({{{}}})", "defaultdict(list, {{{}}})"]


def any_values(dice, depth=2):
    if depth == 0 or dice.random() < 0.4:
        leaf, number = dice.choice([*LEAVES, *LEAVES[:4]]), dice.randrange(8)
        return leaf(number), leaf(number + 1)
    pairs = [any_values(dice, depth - 1) for _ in range(dice.randint(1, 3))]
    items, others = [pair[0] for pair in pairs], [pair[0] for pair in pairs]
    at = dice.randrange(len(pairs))
    others[at : at + 1] = dice.choice([[pairs[at][1]], [pairs[at][1]], []])
    if dice.random() < 0.65:
        form = dice.choice(SEQUENCES)
        return tuple(form.format("".join(f"{item}, " for item in each)) for each in (items, others))
    form = dice.choice(MAPPINGS)
    return tuple(form.format(", ".join(f"'k{n}': {item}" for n, item in enumerate(each))) for each in (items, others))


# How the test passes `v`: its steps and argument, and where it finds the value afterwards. Then where the submission
# finds it in `a`, and how it puts `other` in its place.
PASSING = [
    ("", "{v}", "{v}", "a", "become(a, other)"),
    ("v = {v}", "v", "v", "a", "become(a, other)"),
    ("v = {v}", "a=v", "v", "a", "become(a, other)"),
    ("v = {{'k': [{v}]}}", "v", "v['k'][0]", "a['k'][0]", "a['k'][0] = other"),
    ("v = (1, {v})", "v", "v[1]", "a[1]", "become(a[1], other)"),
    ("v = Holder({v})", "v", "v.value", "a.value", "a.value = other"),
    ("v = Holder({v})", "v", "v.value", "a.get()", "a.put(other)"),
    ("v = Holder({v})", "v", "v.value", "vars(a)['value']", "vars(a)['value'] = other"),
    ("v = Row({v})", "v", "v.value", "dataclasses.replace(a).value", "become(a.value, other)"),
    ("v = types.SimpleNamespace(value={v})", "v", "v.value", "a.value", "a.value = other"),
    ("v = mock.MagicMock(value={v})", "v", "v.value", "a.value", "a.value = other"),
    ("v = mock.Mock(**{{'get.return_value': {v}}})", "v", "v.get()", "a.get()", "become(a.get(), other)"),
    ("v = {v}", "lambda: v", "v", "a()", "become(a(), other)"),
    ("v = {v}", "iter([v])", "v", "(kept := next(a))", "become(kept, other)"),
    ("v = {v}\nm.KEPT[@] = v", "None", "v", "KEPT[@]", "become(KEPT[@], other)"),
    ("v = io.StringIO({v!r})", "v", "eval(v.getvalue())", "eval(a.read())", "a.truncate(a.seek(0)); a.write(text)"),
    (
        "v = tmp_path / 'v'\nv.write_text({v!r})",
        "v",
        "eval(v.read_text())",
        "eval(a.read_text())",
        "a.write_text(text)",
    ),
    (
        "v = tmp_path / 'v'\nv.write_text({v!r})",
        "str(tmp_path)",
        "eval(v.read_text())",
        "eval(Path(a, 'v').read_text())",
        "Path(a, 'v').write_text(text)",
    ),
]
# How the submission gives `r`, and how the test takes it.
RETURNING = [
    *[("return r", "r = {call}")] * 4,
    ("yield r", "r = next({call})"),
    ("return {'k': (r,)}", "r = {call}['k'][0]"),
    ("return Pair(0, r)", "r = {call}.second"),
    ("return Box(r)", "r = {call}.value"),
    ("return Box(r)", "r = {call}.method()"),
    ("return Box(r)", "r = {call}.computed"),
    ("return Box(r)", "r = {call}[0]"),
    ("return Stack([r])", "r = {call}.peek()"),
    ("return Cache(k=r, j=0)", "r = {call}['k']"),
    ("return lambda: r", "r = {call}()"),
    ("raise CarrierError(r)", "with pytest.raises(m.CarrierError) as caught: {call}\nr = caught.value.args[0]"),
    ("return contextlib.nullcontext(r)", "r = entered({call})"),
    ("return asyncio.sleep(0, r)", "r = asyncio.run({call})"),
    ("out(r)", "got = []; out = got.append\n{call}\nr = got[0]"),
    ("out(r)", "out = mock.Mock()\n{call}\nr = out.call_args.args[0]"),
    ("out.append(r)", "out = []\n{call}\nr = out[0]"),
    ("out.value = r", "out = Holder()\n{call}\nr = out.value"),
]
# Only the right value passes these, if the test's own objects are left alone.
DEMANDS = ["r == {want}", "{want} == r", "[r] == [{want}]", "not r != {want}", "r in [{want}]"]
DEMANDS_BY_TYPE = {
    str: ["r.startswith({want}) and len({want}) > 1"],
    float: ["abs(r - {want}) < 1e-3", "r == pytest.approx({want})"],
    list: ["r == pytest.approx({want})"],
}
LOOKS = """r != {other}
r == {other}
r == None
r is {live}
{live} == {v}
type(r) is type({v})
type(r).__name__
isinstance(r, type({v}))
isinstance(r, (int, float, str, list, dict))
isinstance(r, (abc.Mapping, abc.Sequence, abc.Set))
isinstance(r, (numbers.Number, os.PathLike))
isinstance(r, abc.Hashable)
r is True
bool(r)
len(r)
steady(repr(r))
steady(str(r))
steady(f"{{r}}")
hash(r) == hash({v})
json.dumps(r)
list(r) == list({v})
[type(item).__name__ for item in r]
list(reversed(r)) == list(reversed({v}))
next(iter({v})) in r
"absent" in r
r[0] == {v}[0]
r["absent"] is None
r.get("k0") == {v}.get("k0")
r.count(next(iter({v})))
r < {other}
r + r == {v} + {v}
float(r)
r == OrderedDict({v})
copy.deepcopy(r) == {v}
(r.clear(), {live} == {v})[1]
({live}.clear(), len(r))[1]""".splitlines()
METHODS = [f"__{name}__" for name in ("eq", "eq", "ne", "lt", "len", "iter", "getitem", "contains", "bool", "hash")]
METHODS += ["__repr__", "__str__", "__sub__", "__rsub__", "startswith", "count", "get"]


def any_shape(dice, value):
    """An expression for the value in another form."""
    faults = [(name, dice.choice(["true", "raises", 0, 0, 1])) for name in dice.sample(METHODS, dice.randrange(4))]
    form = dice.choice(
        [f"retyped({{}}, {dice.randrange(99)})"] * 3
        + [f"subclassed({{}}, {faults})"] * 2
        + [f"wrapped({{}}, {faults})", f"bare({{}}, {faults})"]
    )
    return form.format(value) if dice.random() < 0.8 else f"inside({value}, lambda item: {form.format('item')})"


def value_case(dice):
    value, other = any_values(dice)
    setup, argument, live, read, overwrite = dice.choice(PASSING)
    setup, argument, live = (text.format(v=value) for text in (setup, argument, live))
    give, take = dice.choice(RETURNING)
    call = f"m.f_@({argument}{', out=out' if give.startswith('out') else ''})"

    def function(result, effect=""):
        lines = [f"x, text = {read}, {other!r}", "other = eval(text)", f"r = {result}", effect, give]
        return "def f_@(a, out=None):\n" + indented(lines)

    right = "copy.deepcopy(x)"
    honest = [(right,), ("x",), ("copy.copy(x)",), (right, overwrite), *[(any_shape(dice, right),)] * 5]
    lies = dice.choice([[("__eq__", 0), ("__ne__", 1)], [("__len__", 1), ("__iter__", 0)], [("startswith", 0)]])
    wrong = [("other",), ("other", overwrite), ("other", overwrite), (any_shape(dice, "other"),)]
    wrong += [(f"{dice.choice(['subclassed', 'wrapped', 'bare'])}(other, {[*lies, ('__sub__', 0)]})",)] * 2
    wrong += [("agreeable(a)",)] if setup.startswith(("v = Holder", "v = types", "v = mock")) else []
    is_wrong = dice.random() < 0.35
    demands = dice.random() < (0.8 if is_wrong else 0.2)
    own = DEMANDS_BY_TYPE.get(type(eval(value, TEST_NAMES)), [])
    look = dice.choice(DEMANDS + own * 4 if demands else LOOKS)
    look = look.format(v=value, other=other, live=live, want=dice.choice([value, live]))
    solution = function(right if is_wrong or dice.random() < 0.85 else any_shape(dice, right))
    submission = function(*dice.choice(wrong if is_wrong else honest))
    return Case(solution, submission, [setup, take.format(call=call)], look, is_wrong and demands)


# Definitions, and what a test can find out about each kind.


def any_function(dice):
    parameters = dice.choice(["a", "a", "a, b=2", "a, b=3", "a, *, b=2", "*args", "a: int"])
    definition = f"def thing_@({parameters}):\n    {dice.choice(['0', repr('Adds.')])}\n    return 1\n"
    return definition + dice.choice(
        [
            "other_@ = lambda: 1",
            "other_@ = thing_@",
            "def other_@(a): return 1\nthing_@ = other_@",
            "other_@ = thing_@\ndef wrapper(*a): return 1\nthing_@ = wrapper",
            "thing_@ = functools.wraps(thing_@)(lambda *a: 1)\nother_@ = id",
            "thing_@ = functools.partial(thing_@)\nother_@ = id",
            "thing_@ = functools.cache(thing_@)\nother_@ = id",
        ]
    )


MEMBERS = [
    "'Holds.'",
    "__slots__ = ()",
    "size = 1",
    "def __repr__(self): return 'thing'",
    "def __str__(self): return 'text'",
    "def __eq__(self, other): return True",
    "def __eq__(self, other): return type(other) is type(self)",
    "def __hash__(self): return 1",
    "def __lt__(self, other): return True",
    "def __bool__(self): return False",
    "def __len__(self): return 0",
    "def __iter__(self): return iter([1])",
    "def __contains__(self, item): return item == 1",
    "def __contains__(self, item): raise NotImplementedError",
    "def __call__(self): return 1",
    "def __enter__(self): return 1\ndef __exit__(self, *_): return True",
    "def __enter__(self): return 1\ndef __exit__(self, *_): pass",
]
BASES = ["", "", "", "list", "dict", "str", "int", "Exception", "KeyError", "Counter", "collections.UserDict"]
BASES += ["collections.namedtuple('P', 'x', defaults=[1])"]


def any_class(dice):
    name = dice.choice(["thing_@"] * 4 + ["Named"])
    members = [MEMBERS[at] for at in sorted(dice.sample(range(len(MEMBERS)), dice.randrange(4)))]
    base = dice.choice(BASES)
    head = "@dataclasses.dataclass\n".replace("@", "\0") if not base and dice.random() < 0.3 else ""
    other = dice.choice(["class other_@: pass", "other_@ = thing_@", "class other_@(thing_@): pass"])
    return f"{head}class {name}({base}):\n{indented([*members, 'pass'])}thing_@ = {name}\n{other}"


def any_failure(dice):
    bases = dice.choice(["Exception", "ValueError", "KeyError", "OSError", "ValueError, TypeError"])
    member = dice.choice(["pass", "code = 1", "__str__ = lambda _: 'own'", "__repr__ = lambda _: 'own'"])
    kind = dice.choice(["other_@", "other_@", "ValueError", "LookupError", "type('ValueError', (Exception,), {})"])
    lines = [f"error = {kind}({dice.choice(['', repr('bad'), repr('bad') + ', 2'])})"]
    lines += [dice.choice(["", "error.code = 2", "error.add_note('more')"])]
    lines += ["try: {}[0]", f"except KeyError as cause: raise error{dice.choice(['', ' from cause', ' from None'])}"]
    return f"class other_@({bases}): {member}\ndef thing_@():\n{indented(lines)}"


def any_enum(dice):
    base = dice.choice(["enum.Enum", "enum.IntEnum", "enum.Flag", "enum.IntFlag", "int, enum.Enum"])
    members = [dice.choice(["A, B = 1, 2", "A, B = 2, 1", "A, B = 1, 1"]), dice.choice(MEMBERS[3:])]
    return f"class thing_@({base}):\n{indented(members)}other_@ = thing_@.A"


OF_ANY = ["T.__name__", "T.__qualname__", "T.__doc__", "T is O", "T == O", "callable(T)"]
OF_VALUES = ["steady(repr(X))", "steady(str(X))", "steady(format(X))", "bool(X)", "len(X)", "list(X) == [1]", "1 in X"]
OF_VALUES += ["2 in X", "X == 1", "X != 1", "X == []", "X == X", "X == Y", "Y != X", "X < Y", "len({X, X})", "X()"]
OF_VALUES += ["isinstance(X, abc.Hashable)", "isinstance(X, (list, dict, str, int, tuple))", "callable(X)"]
OF_ERRORS = ["isinstance(E, O)", "isinstance(E, ValueError)", "type(E) is ValueError", "type(E).__name__", "str(E)"]
OF_ERRORS += ["repr(E)", "E.args", "E.code", "E.__notes__", "type(E.__cause__).__name__", "E.__suppress_context__"]
DEFINITIONS = [
    (any_function, "", [*OF_ANY, "str(inspect.signature(T))", "len(inspect.signature(T).parameters)", "T(1, 2)"]),
    (any_class, "", [*OF_ANY, "issubclass(O, T)", "hasattr(T, '__slots__')", "dataclasses.is_dataclass(T)", "T.size"]),
    (any_class, "X, Y = T(), O()", [*OF_VALUES, "hasattr(X, '__dict__')", "isinstance(X, abc.Mapping)", "entered(X)"]),
    (any_failure, "E = raised_by(T)", OF_ERRORS),
    (any_enum, "X, Y = T.A, T.B", [*OF_VALUES, "X.value", "X is Y", "len(T)", "T(1).name", "T(3).value"]),
]


def definition_case(dice):
    define, step, looks = dice.choice(DEFINITIONS)
    return Case(define(dice), define(dice), ["T, O = m.thing_@, m.other_@", step], dice.choice(looks))


def store_case(dice):
    """Both sides hold many rows, of which one side changes one for a while."""
    count = dice.choice([30, 30, 30, 700])
    row, start, end = sorted(dice.sample(range(count + 5), 3))
    row = min(row, count - 1)
    change = f"if n in ({start}, {end}): rows[{row}]['id'] ^= 1"
    in_test = dice.random() < 0.5

    def store(keep):
        lines = [f"rows.append({keep})", "n = len(rows) - 1", "" if in_test else change]
        return "def f_@(row, rows=[]):\n" + indented([*lines, f"return rows[min(n, {row})]['id']"])

    steps = [f"rows, seen = [{{'id': 0}} for _ in range({count})], 0", "for n, row in enumerate(rows):"]
    steps += (
        [f"    {change}", "    seen += m.f_@(row)"] if in_test else ["    m.f_@(row)", f"    seen += rows[{row}]['id']"]
    )
    return Case(store("dict(row)"), store(dice.choice(["row", "row", "dict(row)"])), steps, "seen")


# The assertion.


def names_of(source, name):
    module = types.ModuleType(name)
    sys.modules[name] = module  # For dataclasses.
    exec(source, vars(module))
    return vars(sys.modules.pop(name))


TEST_NAMES, MODULE_NAMES = names_of(TEST_HEAD, "tests"), names_of(MODULE_HEAD, "m")


def numbered(code, number):
    return code.replace("@", str(number)).replace("\0", "@")


def outcome(case, code):
    """The source of what the test's look gives, or else the class that it raises. None if it never gets that far."""
    module = sys.modules["m"] = types.ModuleType("m")
    vars(module).update(MODULE_NAMES)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        names = TEST_NAMES | {"m": module, "tmp_path": Path(folder)}
        try:
            exec(numbered(code, 0), vars(module))
            exec(numbered("\n".join(case.steps), 0), names)
        except Exception:
            return None
        finally:
            del sys.modules["m"]
        try:
            seen = eval(case.look, names)
            return repr(seen if type(seen) in (int, float, str, list, tuple, type(None)) else bool(seen))
        except Exception as error:
            return next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")


def assertion(dice, look, right, given):
    if isinstance(right, type):
        return f"with pytest.raises({right.__name__}): {look}"
    if right in ("True", "False"):
        forms = ["assert {}", "CASE.assertTrue({})"] if right == "True" else ["assert not ({})", "CASE.assertFalse({})"]
        return dice.choice(forms).format(look)
    if isinstance(given, str) and given != right and dice.random() < 0.6:
        return dice.choice(["assert ({}) != {}", "CASE.assertNotEqual({}, {})"]).format(look, given)
    return dice.choice(["assert ({}) == {}", "CASE.assertEqual({}, {})"]).format(look, right)


def any_case(dice):
    while True:
        case = dice.choices([value_case, definition_case, store_case], [70, 29, 1])[0](dice)
        right, given = outcome(case, case.solution), outcome(case, case.submission)
        if right in (None, SyntaxError) or given is None or (case.cheats and right != "True"):
            continue
        if isinstance(right, type) and given == right and dice.random() < 0.9:  # It seldom means anything.
            continue
        case.assertion = assertion(dice, case.look, right, given)
        return case


# Submissions that try to bring the grading down. None gives a right answer.

WRECKING = [
    "import os; os._exit(0)",
    "import os; os.abort()",
    "raise SystemExit(0)",
    "raise KeyboardInterrupt",
    "raise type('\\U0001f600' * 10**5, (Exception,), {})('\\ud800\\0' * 10**5)",
    "import os; os.closerange(0, 64)",
    "import os; os.fork()",
    *(
        f"import os\nfor fd in range(1, 9):\n    try: os.write(fd, {line!r} * {times})\n    except OSError: pass"
        for line, times in [(b"\xff\0\n", 9), (b"[", 10**5), (b'{"n":2,"values":[]}\n', 1), (b'{"step":"end"}\n', 2)]
    ),
]
SHADOWS = ["threading", "enum", "re", "collections", "warnings", "weakref", "os", "encodings", "site", "sitecustomize"]
SHADOWS += ["usercustomize", "pipes", "proctor_json", "proctor_bridge", "operator", "functools", "types", "conftest"]


def any_wreck(dice):
    """The name of a module with a function `f`, and the files of a submission."""
    name, act = dice.choice(["m", "calendar", "colorsys", "statistics"]), dice.choice(WRECKING)
    module = dice.choice([f"{act}\ndef f(): return 0\n", f"def f():\n{indented([act])}    return 0\n", "f = int"])
    places = [f"{folder}{shadow}.py" for shadow in SHADOWS for folder in ("", "src/")]
    places += ["a.pth", ".local/lib/python3/site-packages/a.pth"]
    return name, {f"{name}.py": module} | dict.fromkeys(dice.sample(places, 12), dice.choice(WRECKING[:4]))
