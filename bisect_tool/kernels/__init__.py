"""Compiled C++ that checks share, addressed by its whole content. docs/checks.md has the rules.

This runs in the compiler's place, once for each kernel. So it imports little, and only from the standard library.
"""
