"""--explain: from the guilty commit to the hunk, the compiler's stage and a script."""
