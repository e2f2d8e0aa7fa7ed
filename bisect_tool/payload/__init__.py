"""Scripts that run inside the environment under test, from Python 3.8 and torch 2.0 on. They import no other layer.

A failure's signature names the file and function that raised, and is stored. So renaming one here can make a resumed
run take the same failure for another.
"""

from pathlib import Path

FOLDER = Path(__file__).parent
