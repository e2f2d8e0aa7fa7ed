"""From a request to a result. `driver.py` runs the searches, and each kind of range has a file or a folder."""
