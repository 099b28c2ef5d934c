"""Secrets stay on the machine in the REPL and `solve`."""

import json
import random
import string

import pytest
from scripted import Say, Scripted
from support import cli, cli_json, turn, write_files
from terminal import QUESTION, git, make_project, obedient, repl
from users import EVERY_SANDBOX, HAS_BWRAP, command_as

BACKENDS = ["bubblewrap"] * HAS_BWRAP + ["landlock"]
_random = random.Random(0)


def made_up(prefix="", length=36):
    return prefix + "".join(_random.choices(string.ascii_letters + string.digits, k=length))


TOKEN = made_up("ghp_")
SETTINGS = {
    "OPENAI_API_KEY_PROD": made_up("sk-"),
    "API_TOKEN_STAGING": made_up(),
    "GITHUB_PAT": TOKEN,
    "STRIPE_SK": made_up("sk_live_"),
    "ALERTS": made_up("https://hooks.example.com/services/"),
    "FEED": made_up("https://example.com/?api_key="),
    "DB_PASSWORD": "plum4",
}
DOTENV = "".join(f"{name}={value}\n" for name, value in SETTINGS.items()) + "SORT_KEY=customer_name\n"
PRIVATE = {
    ".env": DOTENV,
    "keys/id_rsa": "marker-rsa",
    ".netrc": "machine example.com login me password marker-netrc",
    ".streamlit/secrets.toml": "colour = 'marker-streamlit'",
    "web/.env": "A=marker-wide".encode("utf-16"),
    "local_settings.py": "NOTE = 'marker-ignored'\n",
    "my notes/é.txt": "marker-accent",
}
IGNORE = "local_settings.py\r\nmy notes/\r\nnode_modules/\r\ndist/\r\n"


@pytest.fixture
def server():
    with Scripted(obedient) as server:
        yield server


def private_project(folder, **more):
    return make_project(folder, True, **PRIVATE, **{".gitignore": IGNORE + ".env\n"}, **more)


def solve(server, folder, *arguments, **options):
    return cli_json("solve", *arguments, *server.flags("ollama"), cwd=folder, input="", **options)


def sent(server):
    return "\n".join(seen.text for seen in server.seen)


def assert_no_leak(text):
    pieces = ["marker-", "m\0a\0r", "plum4", *(value[-30:-20] for value in SETTINGS.values() if value[30:])]
    assert [piece for piece in pieces if piece in text] == []


@pytest.mark.parametrize(("backend", "user"), EVERY_SANDBOX)
def test_no_tool_reads_a_private_file_even_with_yes(tmp_path, server, home, backend, user):
    readable = {"node_modules/a/index.js": "a dependency", "dist/app.js": "build output"}
    folder = private_project(tmp_path / "project", **readable)
    (folder / "alias").symlink_to(".env")
    commands = [
        "cut -c1-40 .env; . ./.env; echo $DB_PASSWORD; rev alias; base64 -d < /dev/null",
        "grep -r 'mark[e]r-' .; cat /proc/self/cwd/.env; ln .netrc hard; cat hard; cp .env copy; cat copy",
        "mv keys moved; mv local_settings.py public.py; cat moved/* public.py; : > .gitignore",
        "cat node_modules/a/index.js dist/app.js",
    ]
    calls = [["read", {"path": name}] for name in PRIVATE] + [["bash", {"command": c}] for c in commands]
    options = {"command": command_as(user, tmp_path, home)}
    flags = ["--yes", "--sandbox", backend, "--check", "true"]
    result = solve(server, folder, "use: " + json.dumps(calls), *flags, **options)
    assert set(PRIVATE) <= set(result["withheld"])
    assert "a dependency" in sent(server) and "build output" in sent(server)
    solve(server, folder, "run: cat public.py hard my*/*", *flags, **options)  # the first turn exposed none
    assert_no_leak(sent(server) + "".join(path.read_text() for path in home.glob("folders/*/chats/*")))


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_users_check_sees_the_real_files(tmp_path, server, backend):
    check = "grep -q plu[m]4 .env && grep -q ignored local_settings.py && grep PAT .env && grep -q + calc.py"
    result = solve(server, private_project(tmp_path), "fix", "--check", check, "--sandbox", backend)
    assert result["solved"] and "GITHUB_PAT=[hidden" in sent(server)  # from the run before the fix
    assert_no_leak(sent(server))


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_attached_file_is_shared_and_no_other(tmp_path, server, backend):
    job = "see @.env\nrun: sed s/^/read:/ .env .netrc"
    solve(server, private_project(tmp_path), job, "--yes", "--sandbox", backend)
    assert f"read:GITHUB_PAT={TOKEN}" in sent(server) and "marker-" not in sent(server)


def test_the_user_is_asked_about_each_private_file(tmp_path, server):
    with repl(private_project(tmp_path), server, "--yes") as terminal:
        assert ".netrc" in terminal.enter("run: cat .netrc keys/id_rsa", QUESTION)
        assert "as private: .netrc, keys/id_rsa" in terminal.enter("n")
        assert_no_leak(sent(server))
        terminal.enter("run: cat .netrc local_settings.py", "no: |changed ·")
        terminal.wait()
        terminal.enter("run: cat keys/id_rsa", QUESTION)
        terminal.enter("y")
        terminal.enter("run: cat local_settings.py", QUESTION)
        terminal.enter("a")
        assert "marker-rsa" in sent(server) and "marker-ignored" in sent(server)
    result = solve(server, tmp_path, "run: cat local_settings.py keys/id_rsa", "--yes")
    assert result["withheld"] == ["keys/id_rsa"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_source_of_ignore_rules_counts_and_a_folders_name_does_not(tmp_path, server, backend):
    top = make_project(tmp_path / "top", True, **{"my é/app.py": ""})
    git(top, "worktree", "add", "-q", "../tree")
    git(top, "config", "core.excludesFile", str(write_files(tmp_path, {"rules": "mine.txt"}) / "rules"))
    folder = tmp_path / "tree/my é"
    write_files(
        tmp_path / "tree", {".gitignore": "deploy.sh\nprivate/\nbuild/\n**/dist/*.js\n**/vendor/lib/\n"}
    )
    write_files(make_project(folder / "nested", True), {".git/info/exclude": "notes.txt"})
    private = ["mine.txt", "bin/deploy.sh", "private/out/a.csv", "vendor/.env", "nested/notes.txt"]
    public = ["build/lib/app.txt", "dist/app.js", "vendor/lib/a.go"]
    write_files(
        folder, dict.fromkeys([*private, "build/lib/copy.txt"], "marker-") | dict.fromkeys(public, "ok")
    )
    result = solve(server, folder, "run: grep -r 'mark[e]r-' .", "--yes", "--sandbox", backend)
    assert set(result["withheld"]) == {*private, "build/lib/copy.txt"}
    assert_no_leak(sent(server))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_private_file_that_the_user_makes_at_a_question_is_private(tmp_path, server, backend):
    with repl(make_project(tmp_path, True), server, "--sandbox", backend) as terminal:
        terminal.enter("run: cat .env", QUESTION)
        write_files(tmp_path, {".env": DOTENV})
        assert "wants to read .env" in terminal.enter("y", QUESTION)
        assert "Interrupted" in terminal.interrupt()
        terminal.enter("hello")
    assert_no_leak(sent(server))


def test_git_shows_no_tracked_key_file(tmp_path, server):
    folder = make_project(tmp_path, True, **{".env": DOTENV, "old é/.env": "A=marker-old\n"})
    git(folder, "rm", "-qr", "old é")
    git(folder, "commit", "-qm", "Remove the keys")
    calls = [["bash", {"command": command}] for command in ("git log -p", "git show HEAD:.env | cat")]
    assert solve(server, folder, "use: " + json.dumps(calls), "--yes", code=1)["withheld"] == [".env"]
    assert "+    return a - b" in sent(server)
    assert_no_leak(sent(server))


def test_the_placeholder_is_not_compiled_in_place_of_a_private_module(tmp_path, server):
    check = "python3 -c 'from local_settings import NOTE'"
    job = "run: python3 -m compileall ."
    assert solve(server, private_project(tmp_path), job, "--yes", "--check", check)["solved"]
    assert [*tmp_path.glob("__pycache__/calc.*")]


def test_a_key_in_source_is_masked_and_survives_a_rewrite(tmp_path):
    pem = f"-----BEGIN PRIVATE KEY-----\n{made_up()}\n{made_up('ghp_')}\n-----END PRIVATE KEY-----"
    source = f"TOKEN = '{TOKEN}'\nPEM = '''{pem}'''\n\n\ndef key(order):\n    return order.customer_name\n"
    folder = private_project(tmp_path, **{"orders.py": source})
    git(folder, "remote", "add", "origin", f"https://{made_up('ghp_')}@example.com/a.git")

    def copy_it(seen):
        if not turn(seen):
            return Say(calls=[("read", {"path": ".git/config"}), ("read", {"path": "orders.py"})])
        rewritten = {"path": "orders.py", "content": seen.messages[-1]["content"] + "# more\n"}
        return Say(calls=[("write", rewritten)]) if turn(seen) == 1 else Say("Done.")

    with Scripted(copy_it) as server:
        solve(server, folder, "Add a remark")
    assert "ghp_" not in sent(server) and "order.customer_name" in sent(server)
    assert (folder / "orders.py").read_text() == source + "# more\n"


def test_a_mask_from_elsewhere_overwrites_no_secret(tmp_path, server):
    files = {"keys.py": f"KEY = '{TOKEN}'\n", "a.css": ""}
    written = {"keys.py": "KEY = '[hidden:123abc]'\n", "a.css": "[hidden] {}"}
    job = "use: " + json.dumps([["write", {"path": name, "content": text}] for name, text in written.items()])
    result = solve(server, make_project(tmp_path, **files), job)
    assert result["restored"] == ["keys.py"] and list(result["changed"]) == ["a.css"]
    assert (tmp_path / "keys.py").read_text() == files["keys.py"]


def test_a_file_that_was_withheld_is_not_written_over(tmp_path, server):
    job = "use: " + json.dumps([["read", {"path": ".env"}], ["write", {"path": ".env", "content": "A=1"}]])
    done = cli("solve", job, "--yes", *server.flags("ollama"), cwd=private_project(tmp_path), code=1)
    assert (tmp_path / ".env").read_text() == DOTENV and "@PATH" in done.stdout
    assert "replace them: .env" in server.seen[-1].system


@pytest.mark.skipif(not HAS_BWRAP, reason="bubblewrap is not installed")
@pytest.mark.parametrize("nested", [False, True])
def test_the_check_runs_on_the_folder_as_the_agent_left_it(tmp_path, server, nested):
    make_project(tmp_path / "api", nested, **{".env": "PASSWORD=hunter2\n"})
    check = "test ! -d server || grep -q hunter2 server/.env"
    result = solve(server, tmp_path, "run: mv api server", "--yes", "--check", check)
    assert result["check"]["passed"] and not (tmp_path / "api/.env").exists()
