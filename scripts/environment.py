"""Make the checkout's virtual environment. Standard library only, since it runs before anything is installed."""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
OLDEST_PYTHON = (3, 11)


def prepare(extra: str) -> Path:
    """Install the checkout with this extra, unless that was done for today's pyproject.toml. Returns the Python."""
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("This project needs Python {}.{} or later.".format(*OLDEST_PYTHON))
    if not PYTHON.exists():
        print(f"Making a virtual environment in {VENV}", file=sys.stderr)
        try:
            venv.create(VENV, clear=True, with_pip=True)
        except BaseException:  # as on Debian without python3-venv: one that has no pip would fail every later run
            shutil.rmtree(VENV, ignore_errors=True)
            raise
    receipt = VENV / f"installed-{extra}"
    wanted = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if not receipt.exists() or receipt.read_text() != wanted:
        print(f"Installing the project with its '{extra}' extra. This takes a minute or two, once.", file=sys.stderr)
        install = ["install", "--quiet", "--disable-pip-version-check", "--editable", f".[{extra}]"]
        if subprocess.call([PYTHON, "-m", "pip", *install], cwd=ROOT):
            sys.exit(f"The installation failed: see pip's message above, or delete {VENV} and try again.")
        receipt.write_text(wanted)
    return PYTHON
