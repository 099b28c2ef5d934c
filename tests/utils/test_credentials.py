"""Which files and values count as credentials. Keys are generated, so that none is in the repository."""

import json
import re
import string

import pytest
from made_up_keys import HEX, KEYS, made_up, private_key
from support import ROOT

from cladewright.utils.credentials import find_keys, is_key_file, secret_values

pytestmark = pytest.mark.quick

UUID = "3f2b8c1e-9d4a-4e7b-8a6c-5d1f0e9b7a24"


@pytest.mark.parametrize("kind", KEYS)
def test_a_providers_key_is_found_whole(kind):
    for context in ("{}", "é \udce9 got {} back\r\n", 'x = ["{}"]', "filler " * 2340 + "{}\n"):
        assert find_keys(context.format(KEYS[kind])) == {KEYS[kind]}


@pytest.mark.parametrize(
    "context",
    [
        "API_TOKEN_STAGING={}",
        "export STRIPE_SK='{}'",
        'SECRET_KEY: str = "{}"',
        '{{"clientSecret": "{}"}}',
        '{{\\"api_key\\": \\"{}\\"}}',
        "  12\tpassword: {}\r\n",
        'os.environ["MAPS_KEY"] = "{}"',
        'os.getenv("API_TOKEN", "{}")',
        "'token' => '{}',",
        "curl -H 'Authorization: Bearer {}'",
        "DATABASE_URL=postgres://app:{}@db.internal/app",
        "https://{}@git.internal/a.git",
        "URL=https://api.internal/v1?page=2&api_key={}&x=1",
        "https://hooks.slack.com/services/T0A1B2C3D/B0A1B2C3D/{}",
        "https://discord.com/api/webhooks/123456789012345678/{}",
    ],
)
def test_a_random_value_is_found_by_its_place(context):
    for key in (made_up(24), made_up(40, HEX), made_up(32, string.ascii_lowercase + string.digits)):
        assert find_keys(context.format(key)) == {key}


def test_a_private_key_that_was_cut_short_is_found():
    start = "\n".join(private_key().splitlines()[:3])
    assert find_keys(f"{start}\n[cut]") == {start}


@pytest.mark.parametrize(
    "text",
    [
        "SORT_KEY=customer_name",
        'SALT_CHARS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"',
        'password = "password"',
        "token = get_token()",
        "token = self.oauth2_access_token",
        'SIGNING_KEY = "Ed25519PrivateKey"',
        "api_key = os.environ['OPENAI_API_KEY']",
        f'hash = "sha256:{made_up(64, HEX)}"',
        f'"integrity": "sha512-{made_up(86)}=="',
        f'request_key = "{UUID}"',
        f"commit {made_up(40, HEX)}",
        f'CACHE_KEY = "{made_up(40, HEX)}"',
        "OPENAI_API_KEY=sk-" + "x" * 40,
        "API_KEY=your-api-key-here",
        "AKIA" + "IOSFODNN7EXAMPLE",
        "postgres://postgres:postgres@localhost:5432/app",
        "https://user:${PASSWORD}@host/?api_key={key}",
        "pip install sk-learn-extra-long-package-name",
        'START = "-----BEGIN PRIVATE' + ' KEY-----"\nEND = "-----END PRIVATE' + ' KEY-----"',
    ],
)
def test_ordinary_text_holds_no_key(text):
    assert find_keys(text) == set()


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("\ufeffDB_PASSWORD={}\r\nDEBUG=true\r\n", "hunter2"),
        ("export DB_PASS='{}' # a remark", "p@ss w0rd!"),
        ("# OLD_TOKEN={}", "commented-private-value"),
        ("MAIL_PASSWORD={} # a remark", "some private words"),
        ('SIGNING_KEY="{}"', "two lines of\nprivate text"),
        ("DATABASES = {{'default': {{'USER': 'app', 'PASSWORD': '{}'}}}}", "hunter2"),
        ('DB = dict(user="app", password="{}")', "hunter2"),
        ('[db]\npassword = """{}"""', "hunter2"),
        ("db:\n  password: |\n    {}\n  host: localhost", "hunter2"),
        ("machine git.internal login app password {}", "hunter2"),
        ("localhost:5432:app:app:{}", "hunter2"),
        ("REDIS=redis://:{}@localhost", "hunter2"),
        ("ANYTHING={}", made_up(24)),
        ("{}\n", made_up(32)),
    ],
)
def test_a_private_files_passwords_are_masked(text, value):
    assert secret_values(text.format(value)) == {value}


def test_a_value_is_masked_as_a_program_would_print_it():
    key = private_key()
    assert {key, key.splitlines()[2]} <= secret_values(json.dumps({"private_key": key}))


def test_a_private_files_ordinary_values_are_not_masked():
    text = """
        SORT_KEY=customer_name
        GROUP_KEY=address_line1
        DB_PASSWORD=postgres
        DEBUG=true
        HOST=localhost
        PORT=5432
        SECRET_FILE=/run/secrets/db
        GOOGLE_APPLICATION_CREDENTIALS=keys/account.json
        VERSION=1.22.3
        MODEL=claude-3-5-sonnet-20241022
        TOKENIZER=Qwen/Qwen2.5-Coder-32B-Instruct
        TOKEN_TTL=604800
        TOKEN_URL=https://login.internal/oauth2/token
        SECRET_KEY = os.environ["SECRET_KEY"]
        PASSWORD=${DB_PASSWORD}
        API_KEY=
    """
    assert secret_values(text) == set()


def test_key_files_are_known_by_name():
    private = """.env api/.ENV.Local prod.env .envrc .ssh/id_rsa id_ed25519_work .netrc .npmrc .pypirc .pgpass
        .git-credentials .streamlit/secrets.toml Secrets.YAML credentials.json my-service-account.json
        .aws/credentials .kube/config kubeconfig a.p12 tls.key privkey.pem ca-key.pem server.pem prod.tfvars
        terraform.tfstate.backup"""
    ordinary = """.env.example .env.sample example.env secrets.py id_rsa.pub public.key cacert.pem
        fullchain.pem
        .env/bin/python env.py config .environment credentials.ts secrets.example.yaml package.json"""
    assert [name for name in private.split() if not is_key_file(name)] == []
    assert [name for name in ordinary.split() if is_key_file(name)] == []


def test_no_pattern_has_a_possessive_group():
    """Debian 12's Python 3.11.2 matches these wrongly, and so left passwords unmasked."""
    sources = [
        path for part in ("agent", "cli", "eval", "meta", "utils") for path in (ROOT / part).rglob("*.py")
    ]
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")
    assert [path for path in sources if possessive.search(path.read_text())] == []
