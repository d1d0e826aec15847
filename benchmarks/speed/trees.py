"""The package's source as it is now and at another git revision, to run the same command on both."""

import compileall
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.timing import timed

RELEASE = "a6952da"  # 0.1.0

_ROOT = Path(__file__).parents[2]


class Tree(NamedTuple):
    """A copy of `src`, compiled ahead so that no run pays for that."""

    folder: Path

    @classmethod
    def at(cls, revision, folder):
        folder.mkdir()
        archive = subprocess.run(["git", "archive", revision, "src"], cwd=_ROOT, stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
        return cls._compiled(folder)

    @classmethod
    def working(cls, folder):
        """With any changes that are not yet committed."""
        shutil.copytree(_ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
        return cls._compiled(folder)

    @classmethod
    def _compiled(cls, folder):
        compileall.compile_dir(folder / "src", quiet=1)
        return cls(folder)

    def timed(self, command, home=None, exits=(0,)):
        """Runs a command that imports rubricate from this tree, and its dependencies from this environment."""
        return timed(command, {"PYTHONPATH": str(self.folder / "src")}, home=home, exits=exits)
