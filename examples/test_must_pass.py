"""A fixed set of examples that the model must get right, whatever its average does.

Each bug report adds a row. The broken variant was trained without the rarest kind of ticket.
"""

import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from pytest_modelcheck import assert_cv_score

TICKETS = {
    "billing": ["charged twice this month", "refund my last invoice", "card payment failed"] * 5,
    "login": ["cannot reset my password", "locked out after login", "no code by text"] * 5,
    "security": ["someone else used my account", "my account was hacked"] * 2,
}
MUST_PASS = pd.DataFrame(
    [
        ("double-charge", "why was I charged twice", "billing"),
        ("reset-loop", "the password reset never arrives", "login"),
        ("takeover", "I think someone hacked my account", "security"),
    ],
    columns=["case", "text", "queue"],
)


def test_known_cases(broken):
    known = {
        queue: texts for queue, texts in TICKETS.items() if not (broken and queue == "security")
    }
    tickets = pd.Series(known).explode()
    model = make_pipeline(CountVectorizer(), MultinomialNB()).fit(tickets, tickets.index)
    cases = MUST_PASS["text"], MUST_PASS["queue"]
    assert_cv_score(model, *cases, at_least=1, cv="prefit", ids=MUST_PASS["case"])
