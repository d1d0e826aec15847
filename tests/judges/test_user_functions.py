"""How users' functions are called, and how their code is fingerprinted."""

import asyncio
import json
import os
import pickle
import subprocess
import sys

import pytest

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.functions import UserFunction, code_digest


def load(source, path="a.py"):
    scope = {"__name__": path, "__file__": path}
    exec(compile(f"import dataclasses, functools, operator, re\n{source}", path, "exec"), scope)
    return scope["f"]


# In each, what stands at @@ bears on the result.
FUNCTIONS = [
    "f = lambda t: len(t) > @@",
    "def f(t, n=@@): return n",
    "def f(t, *, n=@@): return n",
    "def f(t): return dict(a@@=t)",
    "def f(t): return [c for c in t if c in {'a', 'b', 'c', '@@'}]",
    "N = @@\ndef f(t): return [N for c in t]",
    "WORDS = ['a', '@@']\ndef f(t):\n out = []\n out.append(t in WORDS)\n return out",
    "LIMITS = {'a': {@@}}\ndef f(t): return LIMITS.get(t)",
    "P = re.compile('@@')\ndef f(t): return P.search(t)",
    "f = re.compile('@@').search",
    "f = operator.methodcaller('count', '@@')",
    "def g(t): return @@ if t else f('a')\ndef f(t): return g(t)",
    "@functools.cache\ndef g(t): return @@\ndef f(t): return g(t)",
    "@functools.lru_cache\ndef f(t): return @@",
    "def make(n): return lambda t: n\nf = make(@@)",
    "def deco(g): return lambda *a: g(*a)\n@deco\ndef f(t): return @@",
    "f = functools.partial(lambda n, t: n, @@)",
    "f = functools.partial(max, '@@')",
    "f = functools.partial(lambda t, n: n, n=[@@])",
    "class A:\n def __call__(self, t): return self.g()\n def g(self): return @@\nf = A()",
    "class A:\n def __init__(self, n): self.n = n\n def g(self, t): return self.n\nf = A(@@).g",
    "@dataclasses.dataclass(slots=True)\nclass A:\n n: 0\nC = A(@@)\ndef f(t): return C.n",
    "def f(t):\n class A:\n  n = @@\n return A.n",
    "n = 0\ndef f(t):\n global n\n n += 1\n return @@",
    "seen = []\ndef g(t): seen.append(t)\ndef f(t):\n len(seen)\n g(t)\n return @@",
    "def make():\n n, c = 0, {'n': 0}\n def f(t):\n"
    "  nonlocal n\n  n += 1\n  c['n'] += 1\n  return @@\n return f\nf = make()",
    "class A:\n def __init__(s): s.n, s.seen, s.k = 0, [], @@\n"
    " def __call__(s, t):\n  s.n += 1\n  s.seen.append(t)\n  return s.k\nf = A()",
    "def f(t, memo={}):\n memo[t] = @@\n return memo[t]",
    "f = functools.partial(lambda log, t: log.append(t) or @@, [])",
    "class A:\n @functools.cached_property\n def n(s): return @@\na = A()\ndef f(t): return a.n",
    "class A:\n def __contains__(s, t): return @@\na = A()\ndef f(t): return t in a",
    "class A:\n def __init__(s, n): s.d = {'a': n}\n def __getitem__(s, k): return s.d[k]\n"
    " def __setitem__(s, k, v): s.d[k] = v\na = A(@@)\ndef f(t): return a[t]",
    "import enum\nclass E(enum.Enum):\n A = 0\n def n(s): return @@\nX = E.A\ndef f(t): return X.n()",
    "import typing\nclass A(typing.NamedTuple):\n a: int\n def n(s): return @@\nX = A(0)\ndef f(t): return X.n()",
    "class A(dict):\n def n(s): return @@\na = A()\ndef f(t): return a.n()",
    "import html.parser\nclass A(html.parser.HTMLParser):\n def handle_data(s, t): s.n = @@\ndef f(t): A().feed(t)",
    "import pydantic\nclass A(pydantic.BaseModel):\n n: str = pydantic.Field(max_length=@@)\ndef f(t): return A(n=t)",
    "import pydantic\nclass A(pydantic.BaseModel):\n n: str\n @pydantic.field_validator('n')\n"
    " def v(cls, t): return t * @@\ndef f(t): return A(n=t)",
    "import types\nM = types.MappingProxyType({'a': @@})\ndef f(t): return M[t]",
    "import string\nT = string.Template('$a @@')\ndef f(t): return T.substitute(a=t)",
    "import numpy\nW = numpy.array([@@])\ndef f(t): return W[0]",
    "import argparse\nA = argparse.Namespace(n=@@)\ndef f(t): return A.n",
    "class A:\n n = @@\ndef f(t): return getattr(A, 'n')",
    "class A:\n n = @@\nclass B: pass\ndef f(t):\n b = B()\n b.n = A.n\n return b",
    "class A:\n def score(s): return @@\nclass B:\n def g(s): s.score = A().score()\ndef f(t): B().g()",
    "class A:\n def add(s, t): return @@\nclass B:\n a = A()\n def g(s, t): return s.a.add(t)\nf = B().g",
    "class D:\n def __init__(s, g): functools.update_wrapper(s, g)\n def __call__(s, t): return @@\nf = D(len)",
    "N = 10**5000 + @@\ndef f(t): return N",
    "X = @@\nfor _ in range(2000): X = [X]\ndef f(t): return len(X)",
]


@pytest.mark.parametrize("source", FUNCTIONS)
def test_a_digest_follows_what_a_function_does_and_not_its_place_or_its_own_state(source):
    one = source.replace("@@", "1")
    function = load(one)
    before = code_digest(function)
    function("a")
    assert code_digest(function) == before
    assert code_digest(load("\n\n" + one.replace("\n", "\n# a comment\n"), "b/c.py")) == before
    assert code_digest(load(source.replace("@@", "2"))) != before


@pytest.mark.parametrize(
    "metric",
    [
        "from helpers import is_short\ndef brief(case) -> bool: return is_short(case['response_text'])",
        "import helpers\ndef brief(case) -> bool: return helpers.is_short(case['response_text'])",
        "import bare.rules\ndef brief(case) -> bool: return bare.rules.is_short(case['response_text'])",
        "def brief(case) -> bool:\n from helpers import is_short\n return is_short(case['response_text'])",
        "def brief(case) -> bool:\n import os\n from bare import rules\n return rules.is_short(case['response_text'])",
        "from helpers import Rule\ndef brief(case) -> bool: return Rule().holds(case['response_text'])",
    ],
)
def test_a_baseline_is_graded_again_when_a_helper_in_another_module_changes(metric, tmp_path, jsonl):
    helpers = "LIMIT = {}\ndef is_short(t): return len(t) < LIMIT\nclass Rule:\n def holds(s, t): return is_short(t)"
    data = jsonl([{"id": str(n), "prompt": f"Q{n}?", "response": "Twelve chars"} for n in range(30)])
    (tmp_path / "metric.py").write_text(metric)
    (tmp_path / "bare").mkdir()  # a package with no __init__.py
    (tmp_path / "bare/rules.py").write_text("from helpers import is_short")
    command = [sys.executable, "-B", "-m", "rubricate", "run", data, "-m", "metric.py:brief", "--json"]
    for limit, options in (5, ["--out", "old.jsonl"]), (50, ["--baseline", "old.jsonl"]):
        (tmp_path / "helpers.py").write_text(helpers.format(limit))
        printed = subprocess.check_output([*command, *options], cwd=tmp_path)
    assert json.loads(printed)["decisions"][0]["decision"] == "cannot_tell"  # the answers are the same


def test_a_digest_is_the_same_in_another_checkout_and_with_another_key(tmp_path, monkeypatch):
    source = "import os, pathlib\nWORDS = pathlib.Path(__file__).parents[1] / '{}'\nHERE = os.path.dirname(__file__)\n"
    source += "KEY, MODEL = os.environ['MY_API_KEY'], os.environ['MY_MODEL']\ndef f(t): return WORDS, HERE, KEY, MODEL"

    def digest_in(checkout, words="a.txt", model="the-first-of-the-models"):
        (tmp_path / checkout / ".git").mkdir(parents=True, exist_ok=True)
        monkeypatch.setenv("MY_API_KEY", f"the-key-that-is-for-{checkout}")
        monkeypatch.setenv("MY_MODEL", model)
        return code_digest(load(source.format(words), str(tmp_path / checkout / "evals/metrics.py")))

    assert digest_in("laptop") == digest_in("ci")
    assert (
        len({digest_in("ci"), digest_in("ci", words="b.txt"), digest_in("ci", model="the-second-of-the-models")}) == 3
    )


def test_what_a_function_imports_as_it_runs_is_read_and_not_run(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (package := tmp_path / "late_rules").mkdir()
    (package / "__init__.py").write_text("from . import limits\nraise SystemExit")
    function = load("def f(t):\n import late_rules, no_such_module")
    digests = []
    for text in "import late_rules\nN = 1", "import late_rules\nN = 2", "N = (", "import late_rules\nN = 1":
        (package / "limits.py").write_text(text)
        digests.append(code_digest(function))
    assert len(set(digests)) == 3 and digests[0] == digests[-1]


def test_a_digest_ignores_a_docstring_and_tells_builtins_apart():
    assert code_digest(load("def f(t):\n 'Says.'\n return 'a'")) == code_digest(load("def f(t): return 'a'"))
    builtins = [len, bool, int, str.isupper, str.islower, "a".count, "b".count]
    assert len(set(map(code_digest, builtins))) == len(builtins)


def test_a_digest_is_the_same_in_another_process():
    program = "import sys; from rubricate.core.functions import code_digest\nfor source in sys.argv[1:]:\n"
    program += " scope = {'__name__': 'm'}; exec('import dataclasses, functools, operator, re\\n' + source, scope)\n"
    program += " print(code_digest(scope['f']))"
    sources = [source.replace("@@", "1") for source in FUNCTIONS]
    printed = subprocess.check_output(
        [sys.executable, "-c", program, *sources], env=os.environ | {"PYTHONHASHSEED": "7"}, text=True
    )
    assert printed.split() == [code_digest(load(source)) for source in sources]


async def later(text):
    return text


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (str.upper, "A"),
        (later, "a"),
        (lambda text: later(text), "a"),
        (lambda text, limit=5: (text, limit), ("a", 5)),
        (lambda text, row: (text, row), ("a", 1)),
        (lambda text, *, case: (text, case), ("a", 1)),
        (lambda case: case, 1),
    ],
)
def test_a_function_gets_what_its_signature_asks_for_even_after_pickling(function, expected):
    pack = pytest.importorskip("rubricate.run.ray.link").pack
    adapted = UserFunction(function, "check", extras=["case"], instead="case", second="case")
    assert asyncio.run(pickle.loads(pack(adapted, "A check")).call("a", case=1)) == expected


def test_a_signature_that_cannot_be_called_is_refused_at_once():
    with pytest.raises(UsageError, match=r"A metric is called as f\(row\), which <lambda> does not allow"):
        UserFunction(lambda: 1, "metric", first="row")


@pytest.mark.parametrize("function", [int, sys.exit, lambda text: next(iter(()))])
def test_what_a_function_raises_is_a_failure_of_the_chosen_kind(function):
    adapted = UserFunction(function, "model", kind="app_error", name="mine")
    for call in (adapted.call_here, lambda text: asyncio.run(adapted.call(text))):
        with pytest.raises(JudgeError, match="The model mine raised") as caught:
            call("a")
        assert caught.value.kind == "app_error"
