"""What a project's own interpreter is lent in the sandbox, so that nothing need be installed for it.

That interpreter runs the other files here, so they import nothing of ours and suit Python 3.8.
"""

import shutil
from pathlib import Path

VARIABLE = "CLADEWRIGHT_LENT"  # names the folder in the sandbox
SERVER = "warm-runner/server.py"
PYTEST_PARTS = ("pytest", "_pytest", "py.py", "pluggy", "iniconfig", "packaging", "pygments")


def lay_out(folder: Path, pytest_home: Path) -> None:
    """Make the folder that goes on the interpreter's PYTHONPATH."""
    here, plugin = Path(__file__).parent, folder / "for-django/cladewright_django-1.dist-info"
    plugin.mkdir(parents=True)
    (plugin / "METADATA").write_text("Metadata-Version: 2.1\nName: cladewright-django\nVersion: 1\n")
    (plugin / "entry_points.txt").write_text("[pytest11]\ncladewright_django = cladewright_django\n")
    shutil.copyfile(here / "django_plugin.py", plugin.with_name("cladewright_django.py"))
    shutil.copyfile(here / "startup.py", folder / "sitecustomize.py")
    (folder / SERVER).parent.mkdir()
    for source in (here / "server.py", here.with_name("pytest_runner.py")):
        shutil.copyfile(source, (folder / SERVER).with_name(source.name))
    (folder / "for-unittest").mkdir()
    for name in PYTEST_PARTS:
        (folder / "for-unittest" / name).symlink_to(pytest_home / name)
