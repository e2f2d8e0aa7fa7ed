"""`watch`: the nightly loop. `nightly_pass.py` has the steps of one pass, and `state.py` what lasts between two."""
