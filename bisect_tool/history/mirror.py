"""A copy of a local repository that can be taken to another machine."""

from pathlib import Path

from bisect_tool.history.git import Git
from bisect_tool.history.repository import is_url
from bisect_tool.model import digest
from bisect_tool.redaction import without_password


def state_of(checkout: Path) -> str:
    """Returns a digest that changes whenever HEAD, a branch or a tag moves."""
    return digest(Git(checkout).maybe("show-ref", "--head"))


def mirror(checkout: Path, destination: Path) -> None:
    """Clones `checkout` as a mirror. A local clone takes every object, so unreferenced commits are included."""
    original = Git(checkout)
    Git(destination.parent)("clone", "--quiet", "--mirror", "--dissociate", "--template=", "--", checkout, destination)
    copy = Git(destination)
    # Keep the origin's URL: relative submodule URLs are based on it, and a partial clone fetches blobs from it.
    url = original.maybe("config", "remote.origin.url") or ""
    if not is_url(url):
        return
    copy("config", "remote.origin.url", without_password(url))
    for key in ("remote.origin.promisor", "remote.origin.partialclonefilter"):
        if value := original.maybe("config", key):
            copy("config", key, value)
