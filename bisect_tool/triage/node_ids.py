"""The tests that a line names, as pytest's node ids."""

import re
from urllib.parse import unquote

# test/test_ops.py::TestCommon::test_out[float32]
_NODE = re.compile(r"(?<![\w./\\-])(?P<path>[\w./\\-]+\.py)(?P<names>(?:::\w+)+(?:\[[^\]\s]*\])?)")
# As people shorten it: test/test_ops:test_out
_SHORTENED = re.compile(r"(?<![\w./\\-])(?P<path>(?:[\w-]+/)+test_\w+)(?:\.py)?:(?P<name>test_\w+)")
# pytest -v test/test_ops.py, with nothing that chooses among its tests
_WHOLE_FILE = re.compile(r"\bpytest(?: -[a-jl-z]+)* (?P<path>[\w./-]+\.py)(?: -[a-jl-z]+)*(?:`|$)")
# python test/test_ops.py -v TestCommon.test_out
_UNITTEST = re.compile(
    r"(?<![\w./\\-])(?P<path>[\w./\\-]+\.py)\s+(?:-\w+\s+){0,3}[\"']?(?P<group>[A-Z]\w*)\.(?P<name>test\w+)"
)
# How torch-xpu-ops lists a case: op_ut,third_party.torch-xpu-ops.test.xpu.test_ops_xpu.TestCommonXPU,test_out
# A table of JUnit's classes and names has the same, in two cells.
_LISTED = re.compile(r"(?<![\w./-])(?P<module>[\w.-]{0,200}\btest_\w+)\.(?P<group>[A-Z]\w*)(?:,| \| )(?P<name>test\w+)")
# The title of an issue that switches a test off: DISABLED test_out (__main__.TestCommon)
DISABLED = re.compile(r"DISABLED\s+(?P<name>test\w+)\s+\((?:\w+\.)*(?P<group>\w+)\)", re.IGNORECASE)
# A file of tests, as a command or a remark names it.
TEST_FILE = re.compile(r"(?<![\w./\\-])(?:[\w.-]*[/\\])*test_\w+\.py\b")
TEST_NAME = re.compile(r"(?<![a-zA-Z0-9])test_\w")
# Looking for this first is far quicker on a long log.
_SIGN_OF_A_TEST = re.compile(r"[:.,]test|\| test|pytest|::Test")
_BEFORE_QUOTED = re.compile(r"https?://[^\s%]{1,200}/(?=[\w.-]+%)")
_TESTS_FOLDER = re.compile(r"(?:^|/)(tests?/.*)")


def relative(path: str) -> str:
    """A path on the reporter's machine, from its folder of tests on."""
    path = path.replace("\\", "/").removeprefix("./")
    if path.startswith(("/", "../")) and (inside := _TESTS_FOLDER.search(path)):
        return inside[1]
    return path


def tests_in(text: str) -> list[str]:
    # A link to a dashboard holds the id in its path or its query.
    text = unquote(_BEFORE_QUOTED.sub(" ", text))
    if not _SIGN_OF_A_TEST.search(text):
        return []
    nodes = [relative(node["path"]) + node["names"] for node in _NODE.finditer(text) if "::test" in node[0].lower()]
    nodes += [f"{relative(call['path'])}::{call['group']}::{call['name']}" for call in _UNITTEST.finditer(text)]
    nodes += [f"{node['path']}.py::{node['name']}" for node in _SHORTENED.finditer(text)]
    nodes += [relative(call["path"]) for call in _WHOLE_FILE.finditer(text)]
    for case in _LISTED.finditer(text):
        nodes.append(f"{case['module'].replace('.', '/')}.py::{case['group']}::{case['name']}")
    return list(dict.fromkeys(nodes))
