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
COMMANDS = {"demo": ["wordvane", "demo"], "test": ["pytest"]}


def find_uv() -> str:
    """The user's uv, or one installed into `.uv`, so that nothing outside the clone changes."""
    programs = ROOT / ".uv" / ("Scripts" if sys.platform == "win32" else "bin")
    if not (shutil.which("uv") or shutil.which("uv", path=programs)):
        venv.create(programs.parent, with_pip=True)
        subprocess.run([programs / "python", "-m", "pip", "install", "--quiet", "uv"], check=True)
    return shutil.which("uv") or str(programs / "uv")


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or [""]
    if name not in COMMANDS:
        sys.exit(__doc__)
    sys.exit(subprocess.call([find_uv(), "run", *COMMANDS[name], *arguments], cwd=ROOT))
