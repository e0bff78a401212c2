"""Finds other people's secrets in text. It is the one definition, for masking posts and for checking changes.

Kingfisher knows the vendors' formats. It is only ever asked to scan, which is offline, and is given no policy, so no
comment or file can exempt a line. The patterns here add what it leaves out: values that only their name gives away,
and private keys of which a diff or a log shows only a part.
"""

import re
import threading
from base64 import b64decode
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import accumulate, chain
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner


class Secret(NamedTuple):
    start: int  # in bytes
    end: int
    kind: str


_TOKENS = re.compile(
    rb"""
      gh[pousr]_\w{20,}(?:[.-][\w-]+)*
    | ghs_\d{1,20}_[\w-]{1,200}+(?:\.[\w-]+)+
    | sbx_[0-9a-f]{64}
    | github_pat_\w{20,}
    | s(?<![A-Za-z0-9]s)k(?:-(?:ant|proj|or)-[\w-]{20,} | -[A-Za-z0-9]{32,} | _(?:live|test)_[A-Za-z0-9]{20,})
    | x(?:ox[abpr]|app)-[A-Za-z0-9-]{20,}
    | A(?<![A-Za-z0-9]A)[KS]IA[A-Z0-9]{16}\b
    | whsec_[A-Za-z0-9+/]{24,}
    | hooks\.slack\.com/(?:actions|commands|app|services|triggers)/[\w/]{24,}
    | discord(?:app)?\.com/api/webhooks/\d{1,24}/[\w-]{40,}
    | -----BEGIN[ A-Z]{0,20}PRIVATE\ KEY-----(?:(?:\r?\n|\\n)[A-Za-z0-9+/=]++){2,}+(?:\r?\n|\\n)
      -----END[ A-Z]{0,20}PRIVATE\ KEY-----
    """,
    re.VERBOSE,
)
_PLACEHOLDER = re.compile(
    rb"(?i:x{6}|(?<![a-z0-9])(?:your|placeholder)|redacted|goes.here|example(?:key)?$)|0{16}|\*{3}|\.{3}"
    # Masking an expression would hide code from whoever approves it.
    rb"|\$[({]|^\$[A-Za-z_]+\d?$|\{\{|^[<{\[(]|%\(|%s|`"
)

_KEY_MARK = re.compile(rb"-----(BEGIN|END)[ A-Z0-9]{0,20}PRIVATE KEY(?: BLOCK)?-----")
# What stands between two lines of a key: a diff's sign, quotes, a line number, a log's time, or the key's headers.
_KEY_GAP_BYTES = 100
_KEY_LINE = re.compile(rb"(?<!\\)[A-Za-z0-9/][A-Za-z0-9+/]{39,}={0,2}")
_KEY_LAST_LINE = re.compile(rb"(?<!\\)[A-Za-z0-9/][A-Za-z0-9+/]{7,}={0,2}")

# These are matched against lower case.
_URL_PASSWORD = re.compile(
    rb"""://([^\s:/@"'`]{0,128}+):(?!\d+/)([^\s/"'`\\]{6,256}|[\w+/=]{16,100}+)@([\w.-]{1,253})"""
)
_AUTHORIZATION = re.compile(rb"""(?:bearer|authorization["']?: ["']?(?:basic|token)) ([\w+/=.~-]{16,})""")
_NETRC = re.compile(rb"""\blogin[ \t]{1,8}+\S{1,128}+\s[\s+-]{0,20}+password[ \t]{1,8}+([^\s"'`\\]{8,256})""")
_SECRET_WORD = rb"""
    (?P<word>secret|pass(?:word|wd|phrase)?|pwd|token|key|credentials?|auth)(?:_(?:base|live|prod|production|\d)|-data)?
"""
_ASSIGNMENT = re.compile(
    _SECRET_WORD
    + rb"""
    \\?["']?\]?(?P<sign>[ \t]{0,20}+(?::=|=>|=|:(?!-))[ \t]{0,4}+)
    (?:\\?["'](?P<quoted>[^\s"'\\]{8,}) | (?P<bare>[^\s"'`\\&,;]{2,}))
    """,
    re.VERBOSE,
)
_LABELLED = re.compile(
    _SECRET_WORD
    + rb"""
    (?P<sign>
        >                                                         # an XML element
      | \\?["']?\s[\s+-]{0,40}+value(?:=|:[ ])                    # a name and a value, in XML or YAML
      | \\?["'],[ ]?(?=\\?["'])                                   # a call's arguments
      | :?[ ]&?str(?:ing)?[ ]=[ ] | [ ]?[:=][ ]?[br](?=\\?["'])   # a type, or a string's prefix
      | [ ]?\?=[ ]? | :-                                          # a default, in Make or a shell
      | [ ]                                                       # an option, or a Dockerfile's ENV
    )
    (?:\\?["'](?P<quoted>[^\s"'\\]{8,}+)(?=\\?["']) | (?P<bare>[^\s"'`\\,;<}]{8,}))
    """,
    re.VERBOSE,
)
_NAME = re.compile(rb"[\w.-]*")
_WHOLE_VALUE = re.compile(rb"""[^\s"'`\\]{0,200}""")
_HARMLESS_NAME = re.compile(rb"pub|page|next|cursor|continuation|csrf|xsrf|cache|gpg|site.?key|idempot|bypass")
_SECRET_KEY_NAME = re.compile(
    rb"(?:api|secret|private|access|account|auth|app|signing|encryption|master|license)[_.-]?key|^client-key$|^auth$"
)
_NOT_A_VALUE = re.compile(
    rb"sha\d+[-:=]|[~^<>=v]*\d+\.\d+|[a-z+]+://|[~.]*/[a-z._]+/|\$2[aby]\$|pbkdf2|\$argon|[A-Z]+(?:_[A-Z0-9]+)+$"
)
_CODE = re.compile(rb"[\w$.:!&*-]+[(\[<]|[A-Za-z_$][\w$]{0,24}(?:\??\.[A-Za-z_$][\w$]{0,30})+\W*$")
_MADE_UP = re.compile(
    rb"example|sample|dummy|fake|mock|test|demo|change|replace|insert|insecure|invalid|wrong|foo"
    rb"|^(?:my)?(?:password|secret|postgres|admin|root)\d*$"
)
_ONLY_WORDS = re.compile(rb"secret|pass|token|key|local|default|postgres|admin|dev")
_TURNS = re.compile(rb"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z]{2}|[A-Z][a-z][A-Z])")
_LOCAL_HOST = re.compile(rb"localhost|127\.|host|.*\bexample\b|.*\.(?:test|invalid)$")

# The scanner's time grows faster than its input on some texts, so it gets them in overlapping pieces.
_PIECE_BYTES, _OVERLAP_BYTES = 28_000, 4_000
_WORTH_SCANNING = re.compile(rb"[\w+/=~-]{16}|curl ")
# Its rules expect a quote or a space after a token, as in code. In prose, punctuation follows.
_AS_SPACES = bytes.maketrans(b",()[]{}<>*&?!|#", b" " * 15)
_FULL_STOP = re.compile(rb"[.:](?!\S)")
# Names that are no secret, and rules that would mask whatever stands between two marks.
_SKIPPED_RULES = re.compile(r"public|-pub-|-(?:id|name|url)(?:\.\d)?$|\.private-key|gcp-service-account|credential-uri")
# Without these marks, four rules never start that can take 100 µs a byte. They add nothing: Kubernetes' needs a file's
# name, and `_URL_PASSWORD` does the others' work.
_SLOW_RULES = re.compile(rb"""(?i):(?<=kind:)(?=[ \t]*+["']?secret\b)|@(?=git-codecommit\.|git\.|bitbucket\.org/)""")
# Its rule for these is slow on hundreds of them, which are left to `_AUTHORIZATION` and `_ASSIGNMENT`.
_CURL_HEADER, _MAX_CURL_HEADERS = re.compile(rb"-(?=H[= \t\"']|-header\b)"), 100
_LONG_WORD = re.compile(rb"(?<!\\)[\w+/=.~-]{16,}")
# A line in UTF-16 or UTF-32, as PowerShell appends to any file. A diff spells its NULs out.
_NUL = re.compile(rb"\0|\\x00")
_WIDE_LINE = re.compile(rb"(?<!\\x0)(?:[ -~](?:\0|\\x00){1,3}+){12,}+[ -~]?")
# As in a Kubernetes secret. No line of Base64 of UTF-8 starts with a "+" or a "/", so a diff's sign is no part of it.
_BASE64 = re.compile(rb"(?:(?<![A-Za-z0-9])(?!(?<=\\)n)|(?<=\\n))[A-Za-z0-9][A-Za-z0-9+/]{23,}+={0,2}")
# Ruby, OpenSSL and `base64` wrap it so. Between two lines stand signs, quotes or numbers, and never a name.
_WRAPPED_WIDTHS = (60, 64, 76)
_NEXT_LINE = re.compile(
    rb"""(?:\\[rn]|[^A-Za-z]){1,40}?(?<![0-9\\])([A-Za-z0-9][A-Za-z0-9+/]{1,75}+={0,2})(?=["'`\r\n\\]|$)"""
)
_COMPRESSED = (b"PK\3\4", b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
_loading = threading.Lock()


def find_secrets(text: bytes) -> list[Secret]:
    """In order, and none overlaps another. The time is linear in the text."""

    def whole(secret: Secret) -> Secret:
        """A pattern that counts bytes can stop within a character."""
        start, end, kind = secret
        while start and b"\x80" <= text[start : start + 1] < b"\xc0" and start > secret.start - 3:
            start -= 1
        while b"\x80" <= text[end : end + 1] < b"\xc0" and end < secret.end + 3:
            end += 1
        return Secret(start, end, kind)

    merged: list[Secret] = []
    for each in sorted(map(whole, [*_plain(text), *_encoded(text)])):
        if merged and each.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(each.end, merged[-1].end))
        else:
            merged.append(each)
    return merged


def find_tokens(text: bytes) -> list[Secret]:
    """The commonest formats, Signalbox's own among them. It needs no scanner."""
    found = (each for each in _TOKENS.finditer(text) if not _PLACEHOLDER.search(each[0]))
    return [Secret(*each.span(), "private key" if each[0].startswith(b"-") else "token") for each in found]


def unpacked(path: str, content: bytes, max_bytes: int) -> list[bytes] | None:
    """The files in a compressed one, or any other file itself. None if it is broken, or holds more than `max_bytes`."""
    if not content.startswith(_COMPRESSED):
        return [content]
    from kingfisher_sdk import ScanInput, expand_archives

    archive = ScanInput(path.encode(errors="replace").decode(), content)
    try:
        return [each.data or b"" for each in expand_archives([archive], depth=3, max_bytes=max(max_bytes, 1))]
    except RuntimeError:
        return None


def load_scanner() -> "Scanner":
    """Takes a third of a second, and three seconds if its compiled rules are not yet in the user's cache folder."""
    with _loading:
        return _scanner()


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner

    return Scanner(base64=False)


def _plain(text: bytes) -> Iterator[Secret]:
    return chain(_vendors(text), find_tokens(text), _key_lines(text), _named_values(text))


def _encoded(text: bytes, depth: int = 2) -> Iterator[Secret]:
    """Every line of each Base64 value, and the whole of each wide line, that holds a secret."""
    values = list(_base64_texts(text))
    if b"\0" in text or rb"\x00" in text:
        values += [([each.span()], _NUL.sub(b"", each[0])) for each in _WIDE_LINE.finditer(text)]
    ends = list(accumulate(len(value) + 1 for _, value in values))
    decoded, kinds = b"\n".join(value for _, value in values), {}
    for start, end, kind in chain(_plain(decoded), _encoded(decoded, depth - 1) if depth > 1 else ()):
        kinds.update(dict.fromkeys(range(bisect_right(ends, start), bisect_right(ends, end - 1) + 1), kind))
    return (Secret(*span, kind) for index, kind in kinds.items() for span in values[index][0])


def _base64_texts(text: bytes) -> Iterator[tuple[list[tuple[int, int]], bytes]]:
    """Where the lines of each value are, and what it says."""
    end = 0
    while first := _BASE64.search(text, end):
        line, spans, end = first[0], [first.span()], first.end()
        if not (part := _as_text(line)):
            continue
        value = [part]
        while len(line) in _WRAPPED_WIDTHS and not line.endswith(b"=") and (more := _NEXT_LINE.match(text, end)):
            if len(line := more[1]) % 4 or len(line) > len(first[0]) or not (part := _as_text(line)):
                break
            value.append(part)
            spans.append(more.span(1))
            end = more.end()
        yield spans, b"".join(value)


def _as_text(line: bytes) -> bytes:
    """Nothing for an image or a hash. A few bytes may be in another encoding, or of a character that a wrap cut."""
    digits = line.rstrip(b"=")
    value = b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==")
    return value if len(value.decode(errors="ignore").encode()) >= 0.8 * len(value) else b""


def _vendors(text: bytes) -> Iterator[Secret]:
    if not _WORTH_SCANNING.search(text):
        return
    for at in range(0, len(text), _PIECE_BYTES):
        for start, end, kind in _scanned(text[at : at + _PIECE_BYTES + _OVERLAP_BYTES]):
            yield from _parts(text, at + start, at + end, kind)


@lru_cache(maxsize=32)  # one text is masked several times on its way
def _scanned(piece: bytes) -> list[Secret]:
    # After a byte-order mark or among NULs it would decode the text, and count its offsets in the result.
    piece = _SLOW_RULES.sub(b" ", b" " + piece.replace(b"\0", b" "))
    if len(_CURL_HEADER.findall(piece)) > _MAX_CURL_HEADERS:
        piece = _CURL_HEADER.sub(b" ", piece)
    found = []
    for form in {piece, _FULL_STOP.sub(b" ", piece.translate(_AS_SPACES))}:
        for finding in load_scanner().scan(form):
            # An invisible finding is one half of a pair, such as a user's name or AWS's secret key.
            if _SKIPPED_RULES.search(finding.rule_id.replace("webhook-url", "webhook")):
                continue
            if finding.visible or "secret" in finding.rule_id.removeprefix("veles.secrets"):
                start, end = (finding.location[each] - 1 for each in ("start_offset", "end_offset"))
                found.append(Secret(start, end, re.sub(r"^\w+\.(secrets/)?|\.\d$", "", finding.rule_id)))
    return found


def _parts(text: bytes, start: int, end: int, kind: str) -> Iterator[Secret]:
    """Of a finding that spans words, such as a Kubernetes secret, only the long ones."""
    is_one_word = not re.search(rb"""[\s"'\\]""", text[start:end])
    for span in [(start, end)] if is_one_word else [each.span() for each in _LONG_WORD.finditer(text, start, end)]:
        if not _PLACEHOLDER.search(text[span[0] : span[1]]):
            yield Secret(*span, kind)


def _key_lines(text: bytes) -> Iterator[Secret]:
    """The lines of Base64 that follow a key's first line or lead up to its last, whatever stands between them."""
    marks = list(_KEY_MARK.finditer(text))
    edges = [0, *(edge for mark in marks for edge in mark.span()), len(text)]
    for before, after, start, end in zip([None, *marks], [*marks, None], edges[::2], edges[1::2], strict=True):
        opens, closes = before and before[1] == b"BEGIN", after and after[1] == b"END"
        if not (opens or closes):
            continue
        lines = [each.span() for each in _KEY_LINE.finditer(text, start, end)]
        found: list[tuple[int, int]] = []
        edge = start if opens else end
        for line in lines if opens else reversed(lines):
            if (line[0] - edge if opens else edge - line[1]) > _KEY_GAP_BYTES * (1 if found else 2):
                break
            found.append(line)
            edge = line[1] if opens else line[0]
        last = max(found)[1] if found else max(start, end - _KEY_GAP_BYTES)
        if closes and end - last <= 2 * _KEY_GAP_BYTES:
            short = _KEY_LAST_LINE.finditer(text, last, end)
            found += [each.span() for each in short if found or _is_random(each[0])]
        yield from (Secret(*line, "private key") for line in found)


def _named_values(text: bytes) -> Iterator[Secret]:
    lower = text.lower()
    for each in _URL_PASSWORD.finditer(lower):
        value = text[each.start(2) : each.end(2)]
        may_be_chosen = b"/" not in value and (len(value) >= 10 or not _LOCAL_HOST.match(each[3]))
        if each[1] != each[2] and _is_secret(value, may_be_chosen=may_be_chosen):
            yield Secret(*each.span(2), "password in a URL")
    for each in _AUTHORIZATION.finditer(lower):
        if _is_secret(text[each.start(1) : each.end(1)], may_be_chosen=False):
            yield Secret(*each.span(1), "token")
    for each in _NETRC.finditer(lower):
        if _is_secret(text[each.start(1) : each.end(1)], may_be_chosen=True):
            yield Secret(*each.span(1), "password or key")
    for each in chain(_ASSIGNMENT.finditer(lower), _LABELLED.finditer(lower)):
        if span := _assigned_secret(text, each):
            yield Secret(*span, "password or key")


def _assigned_secret(text: bytes, found: re.Match[bytes]) -> tuple[int, int] | None:
    name_end = found.end("word")
    name = _NAME.findall(text[max(0, name_end - 60) : name_end][::-1])[0][::-1]
    start, end = found.span("quoted" if found["quoted"] else "bare")
    if found["sign"] == b" " and found["bare"] and not (name.startswith(b"--") or (name.isupper() and b"_" in name)):
        return None  # prose
    is_variable = name.isupper() and found["sign"] == b"="  # as in a .env file or a shell
    if is_variable and found["bare"] and (whole := _WHOLE_VALUE.match(text, end)):
        end += len(whole[0].rstrip(b",;"))
    value = text[start:end]
    if len(value) < 8 or _HARMLESS_NAME.search(name.lower()) or _NOT_A_VALUE.match(value):
        return None
    if found["bare"] and _CODE.match(value) and not (is_variable and _is_random(value.partition(b"(")[0])):
        return None
    is_any_key = found["word"] in (b"key", b"auth") and not _SECRET_KEY_NAME.search(name.lower())
    if is_any_key and not (is_variable or name.endswith(b"_auth")):
        return None
    is_yaml = found["bare"] and found["sign"] == b": " and found["word"].startswith(b"pass")
    is_xml = found["sign"] == b">" and found["word"].startswith(b"pass") and text.startswith(b"</", end)
    is_constant = name.isupper() and found.re is _ASSIGNMENT
    is_setting = is_variable or bool((is_constant or is_yaml or is_xml) and re.search(rb"\d", value))
    return (start, end) if _is_secret(value, may_be_chosen=is_setting and not is_any_key) else None


def _is_secret(value: bytes, *, may_be_chosen: bool) -> bool:
    """`may_be_chosen` where the place alone is good evidence, so that a password made of words counts too."""
    value = value[:200]
    if _PLACEHOLDER.search(value):
        return False
    if _MADE_UP.search(value.lower()) and len(_TURNS.findall(value)) < 6:
        return False
    if _is_random(value):
        return len(value) >= 12 or may_be_chosen
    has_digit = bool(re.search(rb"\d", value)) and not value.isdigit()
    is_phrase = len(value) >= 16 and value.isascii() and not _ONLY_WORDS.search(value.lower())
    return may_be_chosen and (has_digit or is_phrase)


def _is_random(value: bytes) -> bool:
    """Generated values keep turning between letters, digits and cases. Words and names seldom do."""
    return len(_TURNS.findall(value)) >= max(3, len(value) // 10) and len(set(value)) >= 8
