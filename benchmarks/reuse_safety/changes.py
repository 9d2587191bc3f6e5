"""Small projects, each with one way of getting a number into a model.

A source is the text of its files, in which VALUE stands for that number. `knob.py` defines
`knob()`. `setup.py` runs first, as a conftest or a fixture would, and is no part of the model.
"""

from itertools import product
from textwrap import dedent
from typing import NamedTuple

WRITE_ARRAY = "import numpy as np; np.array([VALUE]).tofile({!r})"
WRITE_TABLE = """
    import pathlib, sqlite3
    pathlib.Path("rates.db").unlink(missing_ok=True)
    with sqlite3.connect("rates.db") as db:
        db.execute("create table rates (rate)")
        db.execute("insert into rates values (VALUE)")
    db.close()
"""
# SciPy reads this format in C++, where Python hears of no file being opened.
WRITE_MATRIX = """
    import os, numpy as np, scipy.io
    os.makedirs("tables", exist_ok=True)
    scipy.io.mmwrite("tables/rate.mtx", np.array([[VALUE]]))
"""
SERVER = """
    import socket, threading, knob
    server = socket.create_server(("127.0.0.1", 0))
    socket.rates_address = server.getsockname()
    def serve():
        while True:
            with server.accept()[0] as client:
                client.sendall(b"VALUE")
    threading.Thread(target=serve, daemon=True).start()
"""
ZERO = "def value(): return 0.0"


def source(knob, **others):
    return {"knob": knob, **others}


def installed(vendor, patch=""):
    setup = f"import os, sys; sys.path.append(os.path.abspath('site-packages'))\n{patch}"
    knob = "from vendor import value\ndef knob(): return value()"
    return source(knob, setup=setup, **{"site-packages/vendor": vendor})


HIDDEN = "a library's inner state"
SOURCES = {
    "helpers": {
        "a function's body": source("def knob(): return VALUE"),
        "a helper's helper": source(
            "from helper import value\ndef knob(): return value()",
            helper="def deep(): return VALUE\ndef value(): return deep()",
        ),
        "a default": source("def knob(*, rate=VALUE): return rate"),
        "a table of functions": source(
            "RULES = {'a': lambda: VALUE}\ndef knob(): return RULES['a']()"
        ),
        "a helper picked by name": source(
            "import helper\nKIND = 'a'\ndef knob(): return getattr(helper, f'rule_{KIND}')()",
            helper="def rule_a(): return VALUE",
        ),
        "a memoised helper": source("import functools\n@functools.cache\ndef knob(): return VALUE"),
    },
    "constants": {
        "a global": source("RATE = VALUE\ndef knob(): return RATE"),
        "another module's": source(
            "import helper\ndef knob(): return helper.RATE", helper="RATE = VALUE"
        ),
        "an array": source("import numpy as np\nA = np.array([0, VALUE])\ndef knob(): return A[1]"),
        "a dataclass": source("""
            from dataclasses import dataclass, field
            @dataclass(frozen=True)
            class Settings:
                rates: list = field(default_factory=lambda: [VALUE])
            def knob(): return Settings().rates[0]
        """),
        "an enum": source(
            "import enum\nclass Rate(enum.Enum):\n  A = VALUE\ndef knob(): return Rate.A.value"
        ),
    },
    "closures": {
        "a cell": source("def make(rate): return lambda: rate\nknob = make(VALUE)"),
        "a decorator's argument": source("""
            import functools
            def plus(rate):
                return lambda f: functools.wraps(f)(lambda: f() + rate)
            @plus(VALUE)
            def knob(): return 0
        """),
        "a partial": source("import functools\nknob = functools.partial(float, VALUE)"),
    },
    "base classes": {
        "an inherited method": source(
            "from helper import Base\nclass Own(Base): pass\ndef knob(): return Own().rate()",
            helper="class Base:\n  def rate(self): return VALUE",
        ),
        "an inherited attribute": source("""
            class Base: RATE = VALUE
            class Own(Base):
                @property
                def rate(self): return self.RATE
            knob = lambda own=Own(): own.rate
        """),
    },
    "lazy imports": {
        "a statement": source(
            "def knob():\n  from helper import RATE\n  return RATE", helper="RATE = VALUE"
        ),
        "a package's module": source(
            "def knob():\n  import pack.inner\n  return pack.inner.value()",
            **{"pack/__init__": "", "pack/inner": "def value(): return VALUE"},
        ),
        "importlib": source(
            "import importlib\ndef knob(): return importlib.import_module('hel' 'per').RATE",
            helper="RATE = VALUE",
        ),
    },
    "files read by Python": {
        "a computed name": source(
            "def knob():\n  with open('etar'[::-1]) as file: return float(file.read())",
            setup="with open('rate', 'w') as file: file.write('VALUE')",
        ),
        "read once, and kept": source(
            """
            import numpy as np
            kept = {}
            def knob():
                if not kept: kept['rate'] = np.fromfile('etar'[::-1])[0]
                return kept['rate']
            """,
            setup=WRITE_ARRAY.format("rate"),
        ),
        "one more in a folder": source(
            "import glob\ndef knob(): return len(glob.glob('parts/*'))",
            setup="""
                import os
                os.makedirs("parts", exist_ok=True)
                open("parts/VALUE", "w").close()
            """,
        ),
    },
    "files read by native code": {
        "a path beside the code": source(
            """
            import pathlib, scipy.io
            PATH = pathlib.Path(__file__).parent / "tables" / "rate.mtx"
            def knob(): return scipy.io.mmread(str(PATH))[0, 0]
            """,
            setup=WRITE_MATRIX,
        ),
        "a computed name": source(
            "import scipy.io\ndef knob(n='rate'): return scipy.io.mmread(f'tables/{n}.mtx')[0, 0]",
            setup=WRITE_MATRIX,
        ),
    },
    "databases": {
        "SQLite": source(
            """
            import contextlib, sqlite3
            def knob():
                with contextlib.closing(sqlite3.connect("bd.setar"[::-1])) as db:
                    return db.execute("select rate from rates").fetchone()[0]
            """,
            setup=WRITE_TABLE,
        ),
        "a server": source(
            """
            import socket
            def knob():
                with socket.create_connection(socket.rates_address) as server:
                    return float(server.recv(99))
            """,
            setup=SERVER,
        ),
    },
    "the environment": {
        "a variable": source(
            "import os\ndef knob(): return float(os.getenv('MY_' + 'rate'.upper()))",
            setup="import os; os.environ['MY_RATE'] = 'VALUE'",
        ),
        "through a shell": source(
            "import subprocess\n"
            "def knob(): return float(subprocess.check_output('echo $MY_RATE', shell=True))",
            setup="import os; os.environ['MY_RATE'] = 'VALUE'",
        ),
    },
    "patches": {
        "of a helper": source(
            "import helper\ndef knob(): return helper.value()",
            helper=ZERO,
            setup="import helper; helper.value = lambda: VALUE",
        ),
        "with a mock": source(
            "import helper\ndef knob(): return helper.value()",
            helper=ZERO,
            setup="import helper; from unittest import mock\n"
            "helper.value = mock.Mock(return_value=VALUE)",
        ),
        "of the standard library": source(
            "import statistics\ndef knob(): return statistics.mean([0])",
            setup="import statistics; statistics.mean = lambda values: VALUE",
        ),
        "of its constant": source(
            "import math\ndef knob(): return math.tau", setup="import math; math.tau = VALUE"
        ),
    },
    "installed packages": {
        "edited in place": installed("def value(): return VALUE"),
        "a patched constant": installed(
            "RATE = 0\ndef value(): return RATE", "import vendor; vendor.RATE = VALUE"
        ),
        "a patched helper": installed(
            "def deep(): return 0\ndef value(): return deep()",
            "import vendor; vendor.deep = lambda: VALUE",
        ),
        HIDDEN: source(
            "import decimal\ndef knob(): return decimal.getcontext().prec / 10",
            setup="import decimal; decimal.getcontext().prec = int(10 * VALUE)",
        ),
    },
}

MODEL = """
    import numpy as np
    from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from knob import knob

    def rare(X):
        return X[:, -1]

    def learned(X):
        return X + {learned}

    def served(X):
        return X + {served}

    def train(X, y):
        slopes = np.linalg.lstsq(learned(X)[:, :-1], y, rcond=None)[0]
        return lambda X: served(X)[:, :-1] @ slopes

    class Custom(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            self.predict_ = train(X, y)
            return self

        def predict(self, X):
            return self.predict_(X)

    class Features(TransformerMixin, BaseEstimator):
        def fit(self, X, y):
            return self

        def fit_transform(self, X, y):
            return learned(X)

        def transform(self, X):
            return served(X)

    model = {model}
"""
MODELS = {
    "estimator": "Custom()",
    "training function": "train",
    "pipeline step": "make_pipeline(Features(), Ridge())",
}
# The rare category has one row, so some fold never learns from it.
EFFECTS = {
    "every row": {"learned": "knob()", "served": "0"},
    "a rare category, in training": {"learned": "knob() * rare(X)[:, None]", "served": "0"},
    "a rare category, in predicting": {"learned": "0", "served": "knob() * rare(X)[:, None]"},
}


class Change(NamedTuple):
    kind: str
    source: str
    model: str
    effect: str

    def files(self, value):
        model = MODEL.format(model=MODELS[self.model], **EFFECTS[self.effect])
        texts = {"setup": "", "model": model} | SOURCES[self.kind][self.source]
        return {f"{n}.py": dedent(text).replace("VALUE", str(value)) for n, text in texts.items()}


CHANGES = [
    Change(kind, name, model, effect)
    for kind, sources in SOURCES.items()
    for name, model, effect in product(sources, MODELS, EFFECTS)
]
# No key sees these, and one witness sees them only if it learns from that row.
BLIND_SPOT = [
    c for c in CHANGES if (c.source, c.effect) == (HIDDEN, "a rare category, in training")
]
