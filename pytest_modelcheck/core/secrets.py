"""Recognises credentials, so that they stay out of baselines and reports."""

import hashlib
import re

HIDDEN = "***"
DIGEST = "digest:"

_WORDS = (
    r"password|passwd|passphrase|pwd|secret|token|credentials?|authorization"
    r"|(?:api|access|account|private|secret|license)[_-]?key"
)
_NAME = re.compile(rf"(?:{_WORDS})$", re.IGNORECASE)
# A user and its password in a URL or a driver's own form, a token in the place of a user, or a
# setting such as `password=...` or `"password": "..."`.
_CREDENTIAL = re.compile(
    r"(://[^\s:/@]{0,200}:)(?:(?!://)\S){1,500}(?=@)"
    r"|(://[^\s:/@]{0,200}:)(?!\d+\b)[^\n/@]{1,100}(?=@)"
    r"|(://)[^\s:/@]{16,500}(?=@)"
    r"|((?<![\w:/])\w{1,100}:)[^\s:/@]{1,200}(?=@(?:tcp|unix)\()"
    r"|((?<![\w:/.])\w{1,100}/)[^\s:/@]{1,200}(?=@[\w./-]{1,200}:\d)"
    rf"|((?:{_WORDS})=)\{{[^}}]{{0,500}}\}}"
    rf"|((?:{_WORDS})['\"]\s*:\s*['\"])(?!\*\*\*)[^'\"]+"
    rf"|((?:{_WORDS}|[?&](?:sig|key)|signature)=['\"]?)(?!\*\*\*)[^\s&;,'\"\])]+",
    re.IGNORECASE,
)
_LONG_WORD = re.compile(r"[A-Za-z0-9]{16,}")


def digest(text: str) -> str:
    """Shows that a text changed. It is short, so a great many texts share each one."""
    return DIGEST + hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:6]


def is_secret_name(name: str) -> bool:
    """Whether a parameter of this name, such as `db_password` or `api_key`, holds a credential."""
    return bool(_NAME.search(name))


def without_passwords(text: str) -> str:
    """The text, with stars for the credentials in its URLs and connection strings."""
    if not any(mark in text for mark in "@=:"):
        return text
    return _CREDENTIAL.sub(lambda found: next(filter(None, found.groups())) + HIDDEN, text)


def without_tokens(text: str) -> str:
    """Also puts a digest for each long word in which letters and digits are mixed at random."""
    return _LONG_WORD.sub(
        lambda found: digest(found[0]) if len(re.findall(r"\d\D", found[0])) > 1 else found[0],
        without_passwords(text),
    )
