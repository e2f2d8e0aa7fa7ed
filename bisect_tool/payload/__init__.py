"""Scripts that run inside the environment under test, from Python 3.8 and torch 2.0 on. They import no other layer.

A failure's signature is stored, and names the file and function that raised. So renaming a file or function here can
make a resumed run mistake the same failure for a different one.
"""

from pathlib import Path

FOLDER = Path(__file__).parent
