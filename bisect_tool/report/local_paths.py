"""Removes local folders from text meant for other people, to whom they mean nothing."""

import os
import re

# Where a path begins: not inside a word, a relative path or a URL, but perhaps after a compiler's -I or -L.
_START = re.compile(r"(?:(?<![\w.:/~})*<-])|(?<=\s-[IL])|(?<=:)(?!//))(?:file://|~)?(?=/[^\s/])")
# These are the same on every machine.
_UNIVERSAL = ("/dev/", "/proc/", "/sys/")
_PLAIN_NAME = re.compile(r"""/([^\s/'"`,;:()<>|&]+)""")
# A name with spaces or signs in it, up to the next slash.
_ANY_NAME = re.compile(r"/([^/\n\0]{1,255})(?=/)")


def without_folders(text: str) -> str:
    """Returns the text with each absolute local path cut down to its last component."""
    kept = []
    done = 0
    while start := _START.search(text, done):
        root = os.path.expanduser("~") if start[0] == "~" else "/"
        end, name = _path_at(text, start.end(), root)
        if name is None:
            kept.append(text[done : start.end() + 1])
            done = start.end() + 1
        else:
            kept += [text[done : start.start()], name]
            done = end
    return "".join([*kept, text[done:]])


def _path_at(text: str, start: int, root: str) -> tuple[int, str | None]:
    """Returns the path's end index and last component. The component is None for a non-path, as in `sed /old/d`."""
    end = start
    path = root
    while name := _next_name(text, end, path):
        path = os.path.join(path, name)
        # Only the first component must exist, since a check's temporary folders have already been deleted.
        if end == start and root == "/" and not os.path.lexists(path):
            return start, None
        end += 1 + len(name)
    if end == start or f"{path}/".startswith(_UNIVERSAL):
        return start, None
    # The home folder's name would reveal the user's name.
    if path == os.path.expanduser("~"):
        return end, "~"
    return end, os.path.basename(path)


def _next_name(text: str, start: int, folder: str) -> str | None:
    """Returns the path's next component. Only the file system can tell whether a space ends a path or is part of it."""
    spaced = _ANY_NAME.match(text, start)
    if spaced and os.path.isdir(os.path.join(folder, spaced[1])):
        return spaced[1]
    plain = _PLAIN_NAME.match(text, start)
    return plain[1] if plain else None
