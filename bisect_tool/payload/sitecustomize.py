"""Records the files that a check opens where it runs in the user's own environment, which gets no .pth file.

A copy of this file is put first on PYTHONPATH, in a folder of the check's scratch folder, beside a copy of guard.py.
"""

import importlib
import os
import sys
from importlib.machinery import PathFinder

_FOLDER = os.path.dirname(__file__)

importlib.import_module("_bisect_acc_guard").record_opened_files(os.path.dirname(_FOLDER))
sys.path.remove(_FOLDER)

# Python imports only one module of this name, so the one that this copy hides is imported here.
if PathFinder.find_spec(__name__):
    del sys.modules[__name__]
    importlib.import_module(__name__)
