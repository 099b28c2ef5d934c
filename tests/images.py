"""A tiny container image, made from this machine's own programs."""

import re
import shutil
import subprocess
import tarfile
from pathlib import Path

PROGRAMS = "bash cat chmod cp env git ln mkdir mv rm sleep tail tee yes"


def podman(*arguments, **options):
    return subprocess.run(["podman", *map(str, arguments)], capture_output=True, text=True, **options)


def make_image(name, root):
    """`root` holds the image's other files. It has no Python."""
    programs = [Path(shutil.which(program)) for program in PROGRAMS.split()]
    libraries = {*re.findall(r"\s(/\S+) \(", subprocess.check_output(["ldd", *programs], text=True))}
    with tarfile.open(archive := root.with_suffix(".tar"), "w") as tar:
        tar.add(root, ".")
        for program in programs:
            tar.add(program.resolve(), f"bin/{program.name}")
        for library in libraries:
            tar.add(Path(library).resolve(), library)
        for link, target in {"sh": "bash", "git-upload-pack": "git"}.items():
            entry = tarfile.TarInfo(f"bin/{link}")
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            tar.addfile(entry)
    return podman("import", "--quiet", "--change", "ENV PATH=/bin", archive, name)


def why_it_cannot_run(image):
    limits = ["--ulimit=nofile=1024", "--ulimit=nproc=4096"]
    done = podman("run", "--rm", "--pull=never", "--network=none", *limits, image, "bash", "-c", ":")
    return done.stderr.strip() or "it gave no reason" if done.returncode else ""
