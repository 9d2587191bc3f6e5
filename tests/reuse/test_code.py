"""What changes the key of user code, and what does not."""

from textwrap import dedent

import pytest

from pytest_modelcheck.reuse.code import Snapshot

IMPORTS = "import contextlib, dataclasses, functools, logging, re, typing\n"


def key(source, value, preface=""):
    space = {"__name__": "project", "__file__": "project.py"}
    exec(IMPORTS + preface + dedent(source).replace("VALUE", value), space)
    code = Snapshot({}).code(space["model"])
    assert code.obstacle is None
    return code.key


SOURCES = [
    "RULE = re.compile('VALUE')\nmodel = lambda: RULE, logging.getLogger('a')",
    "def outer(a, b): return lambda: a - b\nmodel = outer(VALUE, 3 - VALUE)",
    "make = lambda a: lambda: a\nF, G = make(VALUE), make(3 - VALUE)\nmodel = lambda: F() - G()",
    "def model(): return [x in {'a', 'b', 'VALUE'} for x in 'ab']",
    "def model(): return model.rate\nmodel.rate = VALUE",
    "def model(): return globals()['RA' + 'TE'.upper()]\nRATE = VALUE",
    "def even(n): return odd(n - 1)\ndef odd(n): return even(n - VALUE)\nmodel = even",
    "@contextlib.contextmanager\ndef model(): yield VALUE",
    "@functools.singledispatch\ndef model(x): pass\nmodel.register(int, lambda x: VALUE)",
    "class model(typing.NamedTuple):\n  rate: int | None = VALUE",
    "model = dataclasses.make_dataclass('A', [('rate', int, VALUE)])",
    "class model:\n  @functools.cached_property\n  def rate(self): return VALUE",
    "class Meta(type):\n  rate = VALUE\nclass model(metaclass=Meta): pass",
    "class A:\n  def __getstate__(self): return {}\nmodel = A()\nmodel.rate = VALUE",
]


@pytest.mark.parametrize("source", SOURCES)
def test_the_key_follows_values_and_not_comments_or_line_numbers(source):
    assert key(source, "1") == key(source, "1", "# A comment\n\n") != key(source, "2")


def test_a_tensor_counts_by_its_numbers():
    pytest.importorskip("torch")
    source = "import torch\nW = torch.tensor([VALUE])\nmodel = lambda: W"
    assert key(source, "1") == key(source, "1", "def unrelated(): pass\n") != key(source, "2")
