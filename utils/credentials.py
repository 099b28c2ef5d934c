"""Recognizing credentials: the files that hold them, and the keys and passwords in a text.

Kingfisher supplies the formats of several hundred providers' keys. Only its scanner is used, which works
offline. The patterns here cover what it leaves out: keys known only by a prefix, by the name that they are
assigned to, or by their place in a URL. Every pattern takes time in proportion to the text. Repeated
groups are atomic and not possessive, because Python before 3.11.5 matches possessive groups wrongly.
"""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner


def is_key_file(name: str) -> bool:
    """Tell whether a path within a project names a well-known file of keys."""
    if name.endswith(_SOURCE_SUFFIXES):
        return False
    folder, _, base = name.lower().replace("\\", "/").rpartition("/")
    if _KEY_FILE.fullmatch(base) or base.endswith(_KEY_SUFFIXES):
        is_certificate = base.endswith(".pem") and _CERTIFICATE.search(base) and not _PRIVATE.search(base)
        return not (is_certificate or _SHAREABLE.search(base) or base.endswith(_SOURCE_SUFFIXES))
    return (folder.rpartition("/")[2], base) in _KEY_FILES_IN_FOLDERS


def find_keys(text: str) -> set[str]:
    """Return the substrings of any text that are credentials by their shape."""
    tokens = {
        *_PREFIXED_KEY.findall(text),
        *_url_secrets(text),
        *_assigned_keys(text),
        *_catalogued_keys(text),
    }
    return {token for token in tokens if not _PLACEHOLDER.search(token)} | set(_PRIVATE_KEY.findall(text))


def secret_values(text: str) -> set[str]:
    """Return the values in a private file that should be masked wherever else they appear.

    A value that could be an ordinary word or identifier is left out, even if it is a password.
    """
    values = find_keys(text)
    values.update(value for name, value in _settings(text) if _is_secret_setting(name, value))
    for value in list(values):
        # A program prints a value with its escapes resolved, and may print only some of its lines.
        plain = re.sub(r"\r\n|(?:\\r)?\\n", "\n", value)
        values.update({plain, re.sub(r"""\\(["'\\$/])""", r"\1", plain)})
        values.update(line.strip() for line in plain.splitlines() if _looks_random(line.strip()))
    return values


def secrets_in_variables(variables: Mapping[str, str]) -> set[str]:
    """Return the secrets among variables' values, by their form or, if not too short, by their names."""
    named = {value for name, value in variables.items() if _name_kind(name) == "secret" and len(value) >= 8}
    return named | secret_values("\n".join(map("=".join, variables.items())))


# Files

_SOURCE_SUFFIXES = (".py", ".pyc", ".pyi", ".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".c", ".h", ".md")
_KEY_SUFFIXES = (
    *(".env", ".key", ".pem", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".keytab", ".kdbx"),
    *(".tfvars", ".tfvars.json", ".tfstate", ".tfstate.backup", ".kubeconfig", ".ovpn", ".secret"),
)
_KEY_FILE = re.compile(
    r"""\.env(?:[._-].*|~)? | \.envrc(?:\..*)? | \.flaskenv | \.dev\.vars(?:\..*)? | \.secrets?
    | id_(?:rsa|dsa|ecdsa|ed25519)(?:[._-].*)? | ssh_host_\w+_key
    | [._]netrc | \.npmrc | \.pypirc | \.git-credentials | \.pgpass | pgpass\.conf | \.my\.cnf | \.htpasswd
    | \.s3cfg | \.boto | \.dockercfg | \.vault[-_](?:token|pass.*) | \.terraformrc | credentials\.tfrc\.json
    | kubeconfig(?:\.ya?ml)? | local\.settings\.json
    | (?:.*[._-])?(?:secrets?|credentials)(?:[._-](?:local|dev|prod|production|staging))?
      \.(?:ya?ml|toml|json|ini|cfg|conf|properties)
    | client_secret.*\.json | .*(?:service[-_]?account|firebase-adminsdk).*\.json""",
    re.VERBOSE,
)
_KEY_FILES_IN_FOLDERS = {
    (".aws", "credentials"),
    (".cargo", "credentials"),
    (".gem", "credentials"),
    (".kube", "config"),
    (".docker", "config.json"),
    (".composer", "auth.json"),
    ("gh", "hosts.yml"),
}
_SHAREABLE = re.compile(
    r"(?<![a-z])(?:examples?|sample|template|tmpl|tpl|dist|schema|pub|pubkey|public|publickey)(?![a-z])"
)
_CERTIFICATE = re.compile(r"cert|chain|bundle|(?<![a-z])(?:ca|crt|csr|crl|roots?|dhparams?)(?![a-z])")
_PRIVATE = re.compile(r"key|priv")


# What a value and its name look like

_PLACEHOLDER = re.compile(
    r"x{5}|0{12}|\*{3}|\.{3}|…|example|placeholder|redacted|change[-_ ]?(?:me|this)|replace[-_ ]?me"
    r"|(?<![a-z0-9])(?:your|dummy)[-_ ]|[-_]here$|\$\{|\{\{|%\(|^(?:<.*>|\[.*\]|\{.*\}|\$[a-z_]+|%\w+%|%s)$",
    re.IGNORECASE,
)
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_UNPRONOUNCEABLE = re.compile(r"^[^aeiouy]+$|[^aeiouy]{5}|q[^ul]|j[^aeious]|[^aeiounr][xz]|^[a-f]{1,3}$")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEX = re.compile(r"[0-9a-f]+", re.IGNORECASE)
_PATH_OR_URL = re.compile(r"\w+://|\.{0,2}/[a-z._-]+(?:/|$)|~/|[A-Za-z]:\\|[\w./-]+\.[a-z]{2,5}$")
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[](?:[\"']|.*[)\]][,;]?$|$)|[A-Za-z_]+(?:\.[A-Za-z_]+)+$")
_SECRET_NAME = re.compile(
    r"passw(?:or)?d|passphrase|secret(?!ar)|token(?!s|i[sz])|credential|authorization"
    r"|(?:api|access|private|signing|encryption|master|license|account|auth|app)_?key"
    r"|(?<![a-z])(?:pass|pwd|pw|pat|sk)(?![a-z])"
)
_KEY_NAME = re.compile(r"(?<![a-z])(?:keys?|auth|salt|sig|signature|dsn)(?![a-z])")
_ORDINARY_NAME = re.compile(
    r"(?<![a-z])(?:public|pub|publishable|idempotency|page)_(?:key|token)"
    r"|(?<![a-z])(?:cache|sort|partition|object|row)_key"
    r"|(?<![a-z])(?:id|ids|name|type|file|path|dir|url|uri|endpoint|host|header|field|prefix|model|version"
    r"|algorithm|backend|hash|sha|digest|checksum|integrity|fingerprint|commit|rev|revision|address|user"
    r"|alphabet|chars|characters|charset)$"
)


def _name_kind(name: str) -> Literal["secret", "key", "ordinary", "unknown"]:
    """Classify a variable's name. A "key" may be a credential, or may be a dictionary's key."""
    words = "_".join(_WORDS.findall(name)).lower()
    if _ORDINARY_NAME.search(words):
        return "ordinary"
    if _SECRET_NAME.search(words):
        return "secret"
    return "key" if _KEY_NAME.search(words) else "unknown"


def _looks_random(value: str, shortest: int = 16) -> bool:
    """Tell generated text from names, which are mostly pronounceable words or short separated parts."""
    if len(value) < shortest or " " in value or not value.isascii():
        return False
    value = value[:200]
    if max(map(len, re.split(r"[-_./:,]", value))) < min(shortest, 10) or len(set(value)) < 5:
        return False
    parts = _WORDS.findall(value)
    in_words = sum(len(part) for part in parts if len(part) > 2 and not _UNPRONOUNCEABLE.search(part.lower()))
    digits = sum(min(len(number), 3) for number in re.findall(r"\d+", value))
    others = sum(map(len, parts)) - in_words + digits
    return bool(parts) and others > in_words / 2


def _could_be_password(value: str) -> bool:
    """Tell whether a value that is used as a password is unlike any ordinary word or identifier."""
    if len(value) < 6 or _PLACEHOLDER.search(value):
        return False
    if re.fullmatch(r"[A-Za-z_]+", value):
        return _looks_random(value, 10) or (len(value) >= 20 and value.isalpha() and value.islower())
    return True


# Keys in any text

_PREFIXED_KEY = re.compile(
    r"""(?:(?<![\w-])|(?<=\\[nrt]))(?:
      sk-(?=[\w-]{0,60}[A-Z0-9]\w{7})[\w-]{20,}
    | (?:gh[pousr]|github_pat|[sr]k_(?:live|test))_(?=\w{0,40}[A-Z0-9])\w{16,}
    | (?:hf|npm|gsk|whsec)_[A-Za-z0-9]{24,}(?!\w)
    | (?:glpat|xox[abeprs])-(?=[\w-]{0,40}[A-Z0-9])[\w-]{16,}(?:\.\w\w\.\w{9})?
    | (?:AIza|pypi-Ag|GOCSPX-|ya29\.|\d{8,10}:AA)[\w-]{24,}
    | A[KS]IA[A-Z0-9]{16}(?!\w)
    | eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{16,}
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"""-----BEGIN[A-Z0-9 ]{1,20}PRIVATE[ ]KEY(?:[ ]BLOCK)?-----
    (?=(?:(?!-----).){0,160}?[A-Za-z0-9+/]{24})
    (?: (?>(?:[^-]++|-(?!----))*) -----END[A-Z0-9 ]{1,40}-----
      | (?>(?:[^A-Za-z]{0,20}?(?:\\n)?[A-Za-z0-9+/=]{16,}+)+)  # the block was cut short
    )""",
    re.VERBOSE | re.DOTALL,
)
_URL_USER = re.compile(r"""://([^\s/:@"']*+)(?::([^\s/"'<>]+))?@[\w\[]""")
_WEBHOOK = re.compile(
    r"""/(?:hooks\.slack\.com/(?:services|workflows|triggers)/(?:\w{1,24}/){0,3}
    | hooks\.zapier\.com/hooks/catch/\d+/
    | (?i:(?:incoming)?(?:web)?hooks?)/(?:[\w-]{1,24}/){0,2}
    )([\w-]{6,})""",
    re.VERBOSE,
)
_QUERY = re.compile(r"[?&]([\w-]{2,40})=([\w%+/.~-]{8,}=*)")
_AFTER_KEYWORD = re.compile(
    r"(?:[Bb]earer|Basic|: [Tt]oken|--(?:api-key|token|password)) ([\w+/.~-]{16,}=*)", re.ASCII
)
# The value is matched by a lookahead, since a quoted value may hold another assignment.
_ASSIGNED_VALUE = re.compile(
    r"""[=:,>](?=[ \t]{0,40}+(?:
      [bru]?\\?["'`]([^\s"'`\\]{12,}+)\\?["'`]
    | (?<![,>])(?<![,>][ ])([\w+/.~-]{12,}+=*+)(?![(\[])
    ))""",
    re.VERBOSE | re.ASCII,
)
# Matched against the reversed text before the value: operator, type annotation, closing quote, name.
_REVERSED_NAME = re.compile(
    r"""(?:,(?=["']\w+["']\()|>=|=:?|:)[ \t]*(?:(?:rts|gnirts) ?:)?\]?["']?\\?([\w.-]+)"""
)
_ENV_LINE = re.compile(r"""(?m)^(?:export )?([A-Z][A-Z0-9_]*+)=([^\s"'`]{16,}+)(?!\S)""")
_LONG_TOKEN = re.compile(r"[A-Za-z0-9+/_-]{20,}")
# Some of Kingfisher's rules are slower than linear, so it is given pieces, cut between lines or words.
_PIECE = re.compile(r"(?s).{1,16384}[^\n]{0,4096}\S{0,4096}")


def _url_secrets(text: str) -> Iterator[str]:
    for user, password in _URL_USER.findall(text):
        if _could_be_password(password) and not re.fullmatch(r"[a-z-]{,15}|.*[{}].*", password):
            yield password
        if _looks_random(user) and _LONG_TOKEN.fullmatch(user):
            yield user
    yield from (token for token in _WEBHOOK.findall(text) if _looks_random(token, 12))
    for name, value in _QUERY.findall(text):
        kind = _name_kind(name)
        if kind == "secret" and (_looks_random(value, 8) or re.search(r"\d", value)):
            yield value
        if kind == "key" and _looks_random(value):
            yield value


def _assigned_keys(text: str) -> Iterator[str]:
    yield from filter(_looks_random, _AFTER_KEYWORD.findall(text))
    whole_lines = set()
    for match in _ENV_LINE.finditer(text):
        if _is_assigned_key(match[1], match[2]) and not _CODE.match(match[2]):
            whole_lines.add(match.start(2))
            yield match[2].rstrip(",;")
    for match in _ASSIGNED_VALUE.finditer(text):
        name = _REVERSED_NAME.match(text[max(0, match.end() - 100) : match.end()][::-1])
        value = match[1] or match[2].rstrip(".")
        if name and match.end() not in whole_lines and _is_assigned_key(name[1][::-1], value):
            yield value


def _is_assigned_key(name: str, value: str) -> bool:
    kind = _name_kind(name)
    if kind not in ("secret", "key") or _PATH_OR_URL.match(value):
        return False
    if _UUID.fullmatch(value):
        return kind == "secret" and bool(re.search("api|secret", name, re.IGNORECASE))
    if kind == "secret":
        return _looks_random(value, 12)
    # Hashes and other generated text often serve as the keys of dictionaries, but seldom as constants.
    is_constant = name.isupper() and "_" in name
    return _looks_random(value, 20) and (is_constant or (name.lower().endswith("key") and _is_base62(value)))


def _is_base62(value: str) -> bool:
    return value.isalnum() and not _HEX.fullmatch(value) and value not in (value.lower(), value.upper())


def _catalogued_keys(text: str) -> Iterator[str]:
    for piece in _PIECE.findall(text):
        # Most texts hold nothing like a key, and need not wait for the rules to load.
        if any(map(_looks_random, set(_LONG_TOKEN.findall(piece)))):
            for finding in _scanner().scan(piece.encode(errors="replace")):
                key = finding.secret
                # Of a URL or a private key, the patterns above find the right part.
                if finding.visible and "://" not in key and "PRIVATE KEY" not in key and _looks_random(key):
                    # A rule may stop at the usual length of its key.
                    yield from re.findall(re.escape(key) + "[A-Za-z0-9]*", piece)


@functools.cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner

    return Scanner(base64=False)


# Settings in a private file

_SETTING = re.compile(
    r"""(?<![\w.-])([\w.-]++)["']?\]?[ \t]*+(?::[ ]?str[ ]*)?(?:=>|:?=|:(?!//))[ \t]*+(?:
      [|>][+-]?\r?\n(?P<block>(?P<indent>[ \t]++).*+(?>(?:\n(?P=indent).*+)*))
    | [bru]?(?P<triple>"{3}|'{3})(?P<long>(?s:.){1,8000}?)(?P=triple)
    | [bru]?"(?P<double>(?>(?:\\.|[^"\\]){0,8000}))"
    | [bru]?'(?P<single>(?>(?:\\.|[^'\\]){0,8000}))'
    | (?P<bare>[^\s{\[]\S*+(?>(?:[ \t]++(?![\w.-]++=)[^\s\#]\S*+)*))
    )""",
    re.VERBOSE,
)
_NETRC_PASSWORD = re.compile(
    r"(?m)(?:^[ \t]*+|\b(?:login|machine)[ \t]++\S++[ \t]++)password[ \t]+([^\s=:]\S*)"
)
_PGPASS_PASSWORD = re.compile(r"(?m)^[^\s:]++:(?:\d++|\*):[^\s:]++:[^\s:]++:(\S+)")


def _settings(text: str) -> Iterator[tuple[str, str]]:
    """Yield the names and values in the usual formats of settings, including those commented out."""
    for match in _SETTING.finditer(text):
        name, bare = match[1], match["bare"]
        if bare is None:
            quoted = match["block"] or match["long"] or match["double"] or match["single"] or ""
            yield name, quoted.strip()
        elif not _CODE.match(bare):
            yield name, bare
            yield name, bare.split()[0]  # a shell ends the value here
        elif "(" in bare:
            # Such as `dict(password="...")` or `os.getenv("PASSWORD", "...")`.
            yield from re.findall(r"""\b(\w++)(?:=|["'], ?)["']([^"']++)["']""", bare)
    for pattern in (_NETRC_PASSWORD, _PGPASS_PASSWORD):
        yield from (("password", value.strip('"')) for value in pattern.findall(text))
    yield from (("", line) for line in map(str.strip, text.splitlines()) if _LONG_TOKEN.fullmatch(line))


def _is_secret_setting(name: str, value: str) -> bool:
    kind = _name_kind(name)
    if kind == "ordinary" or _PLACEHOLDER.search(value) or _PATH_OR_URL.match(value):
        return False
    if kind == "secret":
        is_number = re.fullmatch(r"[\d.]+[a-z]?", value)
        is_duration = re.search("ttl|expir|timeout|age|limit|length|max|min_", name, re.IGNORECASE)
        return _could_be_password(value) and not (is_number and is_duration)
    if _UUID.fullmatch(value):
        return kind == "key"
    return _looks_random(value, 12 if kind == "key" else 16)
