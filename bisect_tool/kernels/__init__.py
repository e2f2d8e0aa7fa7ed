"""A cache of compiled C++ kernels that checks share, keyed by the content of all inputs. See README.md here.

This code runs in place of the compiler, once per kernel, so it imports little and only from the standard library.
"""
