"""Find the PyTorch commit that broke a model."""

__version__ = "0.1.0"
