"""No credential reaches what `tasks mine` and `tasks mutate` make, print or send to a model."""

import re
import shutil

import pytest
from made_up_keys import HEX, KEYS, made_up
from scripted import Say, Scripted
from support import cli, cli_json, write_files
from test_generate import SOUND, SOURCE, commit, git, snapshot

from cladewright.eval.generate.stand_ins import stand_in
from cladewright.utils.credentials import find_keys

TOKEN, SENT, PASSWORD = KEYS["github"], KEYS["anthropic"], "hunter2"
STAGING = made_up(32, HEX)  # recognizable only by the name that it is assigned to


def leaked(*texts):
    secrets = [TOKEN[4:], SENT[13:], STAGING, PASSWORD, KEYS["private key"].splitlines()[1]]
    forms = [secret.encode(encoding) for secret in secrets for encoding in ("utf-8", "utf-16-le")]
    return [form for form in forms if any(form in text for text in texts)]


def test_mine_takes_no_key_from_history(tmp_path):
    project, out = tmp_path / "project", tmp_path / "out"
    settings = f'TOKEN = "{TOKEN}"\nAPI_TOKEN_STAGING = "{STAGING}"\n'
    private = {"deploy/id_rsa": KEYS["private key"], "app/.env": f"DB_PASSWORD={PASSWORD}\n", "local.py": ""}
    commit(project, "Start", private | {"settings.py": settings, "calc.py": "def double(x): ...\n"})
    test = f"{SOUND}    import settings\n    assert '{STAGING}' == settings.API_TOKEN_STAGING\n"
    test += "    assert settings.TOKEN.startswith('ghp_') and len(settings.TOKEN) == 40\n"
    fix = SOURCE | {"test_calc.py": test, "settings.py": settings + "RETRIES = 2\n"}
    commit(project, f"Double it\n\nTried with {SENT}, {STAGING} and {PASSWORD}.", fix)
    fixing = git(project, "rev-parse", "HEAD")[:10]
    git(project, "rm", "-q", *private)
    commit(project, "Tidy", {"settings.py": "", "test_calc.py": SOUND, ".gitignore": ".env\nlocal.py\n"})

    with Scripted(lambda seen: Say("")) as server:
        made = cli_json("tasks", "mine", project, "--out", out, *server.flags("ollama"))
    assert made["tasks"] == [f"project-{fixing}"]
    sent = "".join(seen.text for seen in server.seen)
    assert "Double it" in sent and "RETRIES" in sent
    assert not leaked(*snapshot(out).values(), sent.encode(), str(made).encode())

    resumed = cli("tasks", "mine", project, "--out", out).stdout
    assert "(0 new)" in resumed
    for summary in (resumed, "\n".join(made["notes"])):
        assert "private files: app/.env, deploy/id_rsa, local.py." in summary
        assert f"in: settings.py, test_calc.py, the message of {fixing}." in summary


def test_mutate_takes_no_key_and_keeps_the_tests_working(tmp_path):
    project, out = tmp_path / "project", tmp_path / "out"
    files = {
        "calc.py": f'API_TOKEN = "{STAGING}"\r\n\r\ndef sign(x):\r\n    return API_TOKEN + str(x + 1)\r\n',
        "test_calc.py": f"from calc import sign\n\ndef test_sign():\n    assert sign(1) == '{STAGING}2'\n\n"
        "def test_with_a_key_file():\n    open('.streamlit/secrets.toml')\n",
        ".streamlit/secrets.toml": f'key = "{SENT}"\n',
        "deploy.sh": f"login {PASSWORD} {TOKEN}\n",
        "development": "MAIL_PASSWORD=postgres\n",
    }
    write_files(project, files | {".env": f"DB_PASSWORD={PASSWORD}\n"})
    (project / "notes.txt").write_text(f"é {TOKEN}", "utf-16")
    (project / "deploy.sh").chmod(0o755)
    (project / ".env.local").symlink_to("development")
    commit(project, "Start", files)
    git(project, "add", "notes.txt", ".env.local")
    before = snapshot(project)

    summary = cli("tasks", "mutate", project, "--out", out, "--count", 1).stdout
    assert not leaked(*snapshot(out).values(), summary.encode())
    assert "private files: .env.local, .streamlit/secrets.toml, development." in summary
    assert "in: calc.py, deploy.sh, notes.txt, test_calc.py." in summary
    assert "already fail: test_calc.py::test_with_a_key_file" in summary
    assert cli_json("tasks", "mutate", project, "--out", out, "--count", 1)["new"] == 0
    [base] = out.glob(".base/*")
    assert (base / "notes.txt").read_text("utf-16") == f"é {stand_in(TOKEN)}"
    assert (base / "deploy.sh").stat().st_mode & 0o100
    assert snapshot(project) == before


def test_a_value_that_only_older_commits_name_as_a_secret_is_replaced(tmp_path):
    project, out = tmp_path / "project", tmp_path / "out"
    named = {"local.py": f'API_TOKEN = "{STAGING}"\n', "é/.env": f"DB_PW={PASSWORD}\r\nPASSWORD=123456\r\n"}
    ordinary = f'SORT_KEY = "customer_name"\nLIMIT = 123456\nCOMMIT = "{made_up(40, HEX)[::-1]}"\n'
    commit(project, "Start", named | {"calc.py": "def double(x): ...\n", "ordinary.py": ordinary})
    git(project, "rm", "-q", *named)
    commit(project, "Tidy", {"deploy.sh": f"login {STAGING}\n"})
    commit(project, f"Double it, as seen with {PASSWORD}", SOURCE | {"test_calc.py": SOUND})
    assert cli_json("tasks", "mine", project, "--out", out)["new"] == 1
    assert not leaked(*snapshot(out).values())
    assert {path.read_text() for path in out.rglob("ordinary.py")} == {ordinary}


def test_a_key_file_that_every_test_needs_is_named_in_the_error(tmp_path):
    files = SOURCE | {"test_calc.py": f"open('server.key')\n{SOUND}", "server.key": KEYS["private key"]}
    project = commit(tmp_path / "project", "Start", files)
    failed = cli("tasks", "mutate", project, "--out", tmp_path / "out", code=1)
    assert "Left out these private files: server.key." in failed.stderr


def test_keys_in_tasks_made_without_redaction_are_reported(tmp_path):
    project, out = commit(tmp_path / "project", "Start", SOURCE | {"test_calc.py": SOUND}), tmp_path / "out"
    write_files(out, {".base/project-old/settings.py": f'TOKEN = "{TOKEN}"\n'})
    command = ["tasks", "mutate", project, "--out", out, "--count", 1]
    assert "hold keys: .base/project-old/settings.py." in cli(*command).stdout
    shutil.rmtree(out / ".base/project-old")
    assert "hold keys" not in cli(*command).stdout


@pytest.mark.parametrize("kind", KEYS)
def test_a_stand_in_has_the_form_of_its_key_and_none_of_its_secret(kind):
    key = KEYS[kind]
    other = stand_in(key)
    assert re.sub(r"[^\W_]", "a", other) == re.sub(r"[^\W_]", "a", key)
    assert other[:3] == key[:3] and re.findall(r"\w{16,}", key)[-1][-12:] not in other
    assert find_keys(other) <= {other}
