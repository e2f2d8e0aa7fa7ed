"""Find the PyTorch commit that broke a model."""

import os

__version__ = "0.1.0"

# So that the first release's packages, such as bisect_tool.jobs, are found there.
__path__.append(os.path.join(__path__[0], "legacy"))
