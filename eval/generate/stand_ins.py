"""Making up a value with the form of a key, so that code which checks or parses the key still works."""

import hashlib
import random
import re
import string

# Providers' prefixes are public. So are the header and the claims of a JSON Web Token, but not its signature.
_PUBLIC_START = re.compile(
    r"eyJ[\w-]+\.[\w-]+\.|(?:A[KS]IA|AIza|SG\.|(?:[a-z]{2,7}(?:\d\d)?[-_]){1,3})(?=.*[A-Za-z0-9]{16})|"
)
# What is not in the group stays: a private key's first and last lines, escapes, and a literal's `b` prefix.
_PART = re.compile(r"""-----[A-Z0-9 ]+-----|\\.|%[0-9A-Fa-f]{2}|(?<=\s)b["']|([^\W_]+)""")
_CLASSES = (string.ascii_lowercase, string.ascii_uppercase, string.digits)


def stand_in(key: str) -> str:
    """Return a value with the same length, prefix, punctuation and alphabet. It depends only on the key."""
    secret = _PUBLIC_START.sub("", key, count=1)
    digest = hashlib.sha256(ascii("".join(_PART.findall(secret))).encode()).digest()
    generator = random.Random(digest[:2])  # too few bits to confirm a guess at a password

    def replace(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        alphabet = _alphabet(match[1])
        # A password may also be in use as a name, and then it must not start with a digit.
        first = generator.choice(alphabet.rstrip(string.digits) or "123456789")
        return first + "".join(generator.choices(alphabet, k=len(match[1]) - 1))

    return key.removesuffix(secret) + _PART.sub(replace, secret)


def _alphabet(part: str) -> str:
    used = "".join(characters for characters in _CLASSES if not set(part).isdisjoint(characters))
    if set(part) <= set(string.hexdigits):
        return "".join(character for character in used if character in string.hexdigits)
    return used or string.ascii_lowercase
