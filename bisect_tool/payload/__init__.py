"""Scripts that run inside the environment under test, from Python 3.8 and torch 2.0 on. They import no other layer."""

from pathlib import Path

FOLDER = Path(__file__).parent
