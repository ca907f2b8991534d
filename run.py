"""Runs the demo or the tests from a clone, with nothing installed but Python.

python run.py demo
python run.py test [PYTEST_ARGUMENT...]
"""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
COMMANDS = {"demo": ["--no-dev", "wordvane", "demo"], "test": ["pytest"]}


def find_uv() -> str:
    """The user's uv, or one installed into `.uv`, so that nothing outside the clone changes."""
    # pyenv puts a uv on the path as soon as any of its Pythons has one, and it fails in the others.
    uv = shutil.which("uv")
    if uv and subprocess.run([uv, "--version"], capture_output=True).returncode == 0:
        return uv
    programs = ROOT / ".uv" / ("Scripts" if sys.platform == "win32" else "bin")
    if not shutil.which("uv", path=programs):
        venv.create(programs.parent, with_pip=True)
        subprocess.run([programs / "python", "-m", "pip", "install", "--quiet", "uv"], check=True)
    return str(programs / "uv")


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or [""]
    if name not in COMMANDS:
        sys.exit(__doc__)
    sys.exit(subprocess.call([find_uv(), "run", *COMMANDS[name], *arguments], cwd=ROOT))
