"""The files that describe an environment, and the order in which its packages move."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from bisect_tool.errors import InputError
from bisect_tool.investigate.packages.listings import parse_listing
from bisect_tool.investigate.packages.moves import Side, in_order

NAMES = st.sampled_from(["numpy", "typing-extensions", "nvidia-cudnn-cu12", "jinja2", "torchvision", "pytorch-triton"])
VERSIONS = st.sampled_from(["1.0", "2.9.0.post0", "3.1rc2", "0.22.0+cu128", "3.3.0+git96316ce5", "2025.8.3"])
FORMS = {
    "freeze": lambda rows: "# saved\n" + "\n".join(f"{name}=={version}" for name, version in rows),
    "hashes": lambda rows: (
        "--pre\n" + "\n".join(f"{name}=={version} \\\n    --hash=sha256:00" for name, version in rows)
    ),
    "list": lambda rows: (
        "Package Version\n------- -------\n"
        + "\n".join(f"{name:12} {version}" for name, version in rows)
        + "\n\n[notice] A new release of pip is available"
    ),
    "json": lambda rows: json.dumps([{"name": name, "version": version} for name, version in rows]),
    "indented json": lambda rows: json.dumps([{"name": name, "version": version} for name, version in rows], indent=2),
    "conda list": lambda rows: (
        "# packages in environment at /opt/env:\n#\n# Name Version Build Channel\nlibgcc 14.2.0 h77fa898_1 conda-forge\n"
        + "\n".join(f"{name} {version} py311h0a1b2c3_0" for name, version in rows)
    ),
    "collect_env": lambda rows: (
        "PyTorch version: N/A\nVersions of relevant libraries:\n"
        + "\n".join(f"[pip3] {name}=={version}\n[conda] {name} {version} pypi_0 pypi" for name, version in rows)
    ),
}


@given(st.dictionaries(NAMES, VERSIONS, min_size=1, max_size=5), st.sampled_from(sorted(FORMS)), st.booleans())
def test_every_form_gives_the_same_pins(packages, form, is_from_windows):
    text = FORMS[form]([(name.replace("-", "_").title(), version) for name, version in packages.items()])
    if is_from_windows:
        text = f"```\n{text}\n```\n".replace("\n", "\r\n")
    assert sorted(parse_listing(text, "it").pins.values()) == sorted(f"{n}=={v}" for n, v in packages.items())


def test_condas_lines_in_a_freeze_keep_any_version_that_they_have():
    text = "a==1.0\nb @ file:///croot/b_17/work\nc @ file:///croot/c_17/work/dist/c-2.1-cp311-cp311-linux_x86_64.whl#sha256=0"
    listing = parse_listing(text, "it")
    assert (listing.pins, listing.without_versions) == ({"a": "a==1.0", "c": "c==2.1"}, ("b",))


@given(st.text(st.sampled_from(list("ab1.=@ -/[]{}:;#\n\\")), max_size=30))
def test_any_text_is_read_or_refused(text):
    try:
        assert parse_listing(text, "it").pins
    except InputError as error:
        assert str(error).startswith("it ")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("-e git+https://example.com/a.git@1#egg=a", "editable"),
        ("a @ file:///home/me/a", "local path"),
        ("./wheels/a-1.0-py3-none-any.whl", "local path"),
        ("Package Version Editable project location\n--- --- ---\na 1.0 /home/me/a", "editable"),
        ("a>=1.0", "no exact version"),
        ("a==1.0\nA==2.0", "both a==1.0 and a==2.0"),
        ("# nothing", "no package"),
        ("PyTorch version: 2.7.0\nPyTorch version: 2.8.0", "more than one environment"),
        ("a==1\n" * 2001, "limit of 2,000"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_installed_again_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        parse_listing(text, "it")


@pytest.mark.parametrize("seed", range(20))
def test_every_set_on_the_way_suits_itself(seed):
    draw = random.Random(seed)
    names = [f"p{n}" for n in range(9)]

    def side(version, bound):
        return Side(version, [Requirement(other + bound) for other in draw.sample(names, draw.choice([0, 0, 1, 2]))])

    good = {name: side("1", "<2") for name in names}
    bad = {name: side("2", ">=2") for name in names}
    groups = in_order(good, bad)
    assert sorted(name for group in groups for name in group) == names
    now = dict(good)
    for group in groups:
        now |= {name: bad[name] for name in group}
        assert all(now[one.name].version in one.specifier for at in now.values() for one in at.requires)


def test_only_what_must_moves_together_and_the_one_that_requires_the_rest_comes_last():
    good = {"lib": Side("1", [Requirement("abi==1")]), "abi": Side("1"), "new": Side(None), "free": Side("1")}
    bad = {
        "lib": Side("2", [Requirement("abi==2"), Requirement("new")]),
        "abi": Side("2"),
        "new": Side("1"),
        "free": Side("2"),
    }
    assert in_order(good, bad) == [["new"], ["free"], ["abi", "lib"]]
