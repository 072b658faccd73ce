"""Run the tests, first making the virtual environment if it is missing. Arguments are passed on to pytest."""

import subprocess
import sys

from environment import ROOT, prepare

if __name__ == "__main__":
    options = sys.argv[1:] or ["--numprocesses", "auto", "--maxprocesses", "4"]
    sys.exit(subprocess.call([prepare("test"), "-m", "pytest", *options], cwd=ROOT))
