"""Helpers that tests in several folders use."""

import random
import string

HEX = "0123456789abcdef"
generator = random.Random(1)


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "".join(generator.choices(alphabet, k=length))


def private_key(newline="\n"):
    lines = ["-----BEGIN RSA PRIVATE" + " KEY-----", *(made_up(64) for _ in range(4)), "Ab3=="]
    return newline.join([*lines, "-----END RSA PRIVATE" + " KEY-----"])


KEYS = {
    "openai": "sk-" + made_up(48),
    "openai project": "sk-proj-" + made_up(60) + "_-" + made_up(60),
    "anthropic": "sk-ant-api03-" + made_up(93) + "AA",
    "github": "ghp_" + made_up(36),
    "github, longer": "ghp_" + made_up(44),
    "github, fine-grained": "github_pat_" + made_up(22) + "_" + made_up(59),
    "gitlab": "glpat-" + made_up(20),
    "stripe": "sk_live_" + made_up(40),
    "aws": "AKIA" + made_up(16, string.ascii_uppercase),
    "google": "AIza" + made_up(35),
    "slack": "xoxb-" + made_up(12, string.digits) + "-" + made_up(13, string.digits) + "-" + made_up(24),
    "hugging face": "hf_" + made_up(34),
    "npm": "npm_" + made_up(36),
    "pypi": "pypi-" + "AgEIcHlwaS5vcmc" + made_up(80),
    "jwt": "eyJ" + made_up(17) + ".eyJ" + made_up(40) + "." + made_up(43),
    "shopify": "shpat_" + made_up(32, HEX),
    "sendgrid": "SG." + made_up(22) + "." + made_up(43),
    "private key": private_key(),
    "private key, CRLF": private_key("\r\n"),
    "private key, in JSON": private_key("\\n"),
}
