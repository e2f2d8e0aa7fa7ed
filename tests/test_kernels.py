"""What checks share, with the real g++. Each check has a folder of its own, as each probe has."""

import os
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standin import COMPILER, both, change, write

from bisect_tool.cache import Cache
from bisect_tool.check import CheckSpec, run_check
from bisect_tool.check.compilers import SWITCH, tally
from bisect_tool.engine.timeouts import timeout_for
from bisect_tool.kernels.command import Command, UnshareableError
from bisect_tool.kernels.gcc import headers_in
from bisect_tool.model import Case, Outcome
from bisect_tool.model.environment import Environment
from bisect_tool.recipe import Recipes

KERNEL = '#include <value.h>\nextern "C" int kernel() { return VALUE; }\n'
FILES = {"kernel.cpp": KERNEL, "include/value.h": "#define VALUE 1\n"}
BUILD = '${CXX:-g++} "$HERE/kernel.cpp" -shared -fPIC -I"$HERE/first" -I"$HERE/include" -o "$HERE/kernel.so" '
CALL = f"""{sys.executable} -S -c 'import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).kernel())' "$HERE/kernel.so" """
COMPILED, REUSED, UNSHARED = (1, 0), (0, 1), (0, 0)


@pytest.fixture
def check(tmp_path):
    """Returns what the kernel computed, and how many compiles were made and reused."""
    device = Recipes().device("cpu")

    def run(files=(), *, flags="", before="true", env=(), metric=None, folder="a check ", **settings):
        scratch = Path(tempfile.mkdtemp(prefix=folder, dir=tmp_path))
        for name, text in (FILES | dict(files)).items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_text(text)
        case = Case(run=f"{before} && {BUILD} {flags} && {CALL}", env=(("HERE", str(scratch)), *env), metric=metric)
        spec = CheckSpec(case, device, scratch, scratch / "log", **settings)
        outcome = run_check(spec, Environment(sys.executable, dict(os.environ), scratch, kernels=tmp_path / "store"))
        assert (outcome.spared_seconds > 0) == (tally(scratch).reused > 0)
        printed = (scratch / "stdout").read_text()
        shutil.rmtree(scratch / "lib", ignore_errors=True)
        return int(printed) if printed else outcome.verdict, tally(scratch)[:2]

    return run


def value(number, name="include/value.h"):
    return {name: f"#define VALUE {number}\n"}


def test_a_kernel_is_reused_until_only_a_header_or_a_flag_changes(check):
    assert check() == (1, COMPILED)
    assert check() == (1, REUSED)
    assert check(value(2)) == (2, COMPILED)
    assert check() == (1, REUSED)
    assert check(value("N"), flags="-DN=3") == (3, COMPILED)
    assert check(value("N"), flags="-DN=4") == (4, COMPILED)


@pytest.mark.parametrize("name", ["first/value.h", "value.h"])
def test_a_new_header_that_hides_the_old_one_is_seen(check, name):
    quoted = {"kernel.cpp": KERNEL.replace("<value.h>", '"value.h"')}
    assert check(quoted) == (1, COMPILED)
    assert check(quoted | value(2, name)) == (2, COMPILED)


def test_a_header_included_by_its_whole_path_as_older_torch_does(check):
    absolute = """sed -i "s|<value.h>|\\"$HERE/include/value.h\\"|" kernel.cpp"""
    seen = [check(value(number), before=absolute) for number in (1, 1, 2)]
    assert seen == [(1, COMPILED), (1, REUSED), (2, COMPILED)]


def test_a_link_to_a_folder_of_system_headers_leads_elsewhere(check, tmp_path):
    def linked(number):
        (tmp_path / str(number)).mkdir(exist_ok=True)
        (tmp_path / str(number) / "linked.h").write_text(f"#define VALUE {number}\n")
        files = {"include/value.h": "#include <linked.h>\n"}
        return check(files, before=f"ln -s {tmp_path}/{number} package", flags='-isystem "$HERE/package"')

    assert [linked(1), linked(1), linked(2)] == [(1, COMPILED), (1, REUSED), (2, COMPILED)]


def test_a_file_that_only_the_assembler_reads_is_never_stale(check):
    embeds = {"include/value.h": 'asm(".data\\nfirst: .incbin \\"data\\"\\n.text");\n'}
    embeds["include/value.h"] += 'extern char first __attribute__((visibility("hidden")));\n#define VALUE first\n'
    assert [check(embeds | {"data": letter}) for letter in "AB"] == [(ord("A"), COMPILED), (ord("B"), COMPILED)]


def test_only_a_library_changes(check):
    def linked(number):
        files = {"lib/part.c": f"int part(void) {{ return {number}; }}"}
        files["include/value.h"] = 'extern "C" int part();\n#define VALUE part()\n'
        archive = "(cd lib && cc -c -fPIC part.c && ar rcD libpart.a part.o)"
        return check(files, before=archive, flags='-L"$HERE/lib" -lpart')

    assert [linked(1), linked(1), linked(2)] == [(1, COMPILED), (1, REUSED), (2, COMPILED)]


def test_a_reused_kernel_loads_its_own_checks_library(check):
    files = {"lib/part.c": "int part(void) { return 5; }"}
    files["include/value.h"] = 'extern "C" int part();\n#define VALUE part()\n'
    library = "(cd lib && cc -shared -fPIC part.c -o libpart.so)"
    flags = '-L"$HERE/lib" -lpart -Wl,-rpath,"$HERE/lib"'
    assert [check(files, before=library, flags=flags) for _ in range(2)] == [(5, COMPILED), (5, REUSED)]


def test_a_header_that_is_read_only_through_a_precompiled_one(check):
    def precompiled(number, source=""):
        files = {"all.h": "#include <value.h>\n", "kernel.cpp": KERNEL + source}
        files["include/value.h"] = f"#pragma once\nconst int VALUE = {number};\n"
        header = 'g++ -x c++-header "$HERE/all.h" -fPIC -I"$HERE/first" -I"$HERE/include" -o "$HERE/all.h.gch"'
        return check(files, before=header, flags='-include "$HERE/all.h" -Werror=invalid-pch')

    assert precompiled(1) == (1, (2, 0))
    assert precompiled(1) == (1, (0, 2))
    assert precompiled(1, "// another kernel\n") == (1, (1, 1))
    assert precompiled(2) == (2, (2, 0))


def test_neither_a_failed_compile_nor_a_damaged_result_is_used(check, tmp_path):
    assert [check(value("oops")) for _ in range(2)] == [("fail", COMPILED)] * 2
    assert check() == (1, COMPILED)
    (record,) = (tmp_path / "store").glob("*/*.json")
    record.with_suffix("").write_bytes(b"half")
    assert check() == (1, COMPILED)
    for record in (tmp_path / "store").glob("*/*.json"):
        record.write_text("{")
    assert check() == (1, COMPILED)


def test_checks_side_by_side_compile_once(check):
    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(lambda _: check(), range(3))) == [(1, REUSED), (1, REUSED), (1, COMPILED)]


def test_the_users_compiler_is_shared_unless_it_is_a_script(check, tmp_path):
    real = [("CXX", shutil.which("g++"))]
    assert [check(env=real, folder="plain") for _ in range(2)] == [(1, COMPILED), (1, REUSED)]
    assert check(env=real) == (1, UNSHARED)
    (tmp_path / "wrapper").write_text('#!/bin/sh\nexec g++ -DN=7 "$@"\n')
    (tmp_path / "wrapper").chmod(0o755)
    assert check(value("N"), env=[("CXX", str(tmp_path / "wrapper"))], folder="plain") == (7, UNSHARED)


@pytest.mark.parametrize("settings", [{"env": [(SWITCH, "1")]}, {"metric": r"(\d+)"}, {"has_time_limit": True}])
def test_nothing_is_shared_on_request_or_where_time_counts(check, settings):
    assert check(**settings) == (1, UNSHARED)


def test_the_timeout_leaves_room_to_compile_what_was_reused(tmp_path):
    spec = CheckSpec(Case(run="true"), Recipes().device("cpu"), tmp_path, tmp_path / "log")
    warm = SimpleNamespace(seconds=5, outcome=replace(Outcome("pass"), spared_seconds=95))
    cold = SimpleNamespace(seconds=100, outcome=Outcome("pass"))
    assert timeout_for(spec, [warm]) == timeout_for(spec, [cold])


@pytest.mark.parametrize("extra", ["@more", "other.o", "b.cpp", "-fprofile-use", "-MD", "-Wl,-T,script", "-Wa,-I."])
def test_an_argument_with_unknown_inputs_is_not_shared(extra):
    arguments = ["a.cpp", "-shared", "-o", "absent.so"]
    assert Command(arguments).links
    with pytest.raises(UnshareableError):
        Command([*arguments, extra])


@given(st.lists(st.text("ab /.#$é", min_size=1), max_size=4))
def test_header_names_survive_makes_syntax(names):
    words = [name.replace("$", "$$").replace(" ", "\\ ").replace("#", "\\#") for name in names]
    assert headers_in("output: " + " \\\n ".join(words) + "\n") == names


# The stand-in's compiler, made to generate C++ as Inductor does.
TEMPLATE, HEADER = "torch/kernel.cpp.jinja", "torch/prefix.h"
GENERATES = both(
    write(HEADER, "#define SCALE 1\n"),
    write(TEMPLATE, '#include <prefix.h>\nextern "C" int kernel() { return SCALE + 0; }\n'),
    change(COMPILER, "def compiled(x):\n", """def compiled(x):
    import ctypes, os, shutil, subprocess, tempfile
    here, folder = os.path.dirname(__file__), tempfile.mkdtemp()
    source = shutil.copy(f"{here}/kernel.cpp.jinja", f"{folder}/kernel.cpp")
    subprocess.run(["g++", source, "-shared", "-fPIC", f"-I{here}", "-o", f"{folder}/kernel.so"], check=True)
    x *= ctypes.CDLL(f"{folder}/kernel.so").kernel()
"""),
)  # fmt: skip


@pytest.mark.parametrize("bug", [change(HEADER, "SCALE 1", "SCALE 2"), change(TEMPLATE, "+ 0", "+ 1")])
@pytest.mark.slow
def test_a_commit_that_changes_only_a_header_or_a_template_is_named(tool, project, bug):
    edits = {0: GENERATES, 1: write("torch/other.py", "N = 1\n"), 2: bug, 3: write("torch/other.py", "N = 3\n")}
    standin = project(edits, commits=3, per_day=3)
    assert tool(*standin.flags())["guilty"] == standin.shas[2]
    logs = [log.read_text() for log in (standin.root / "out").glob("logs/*check*")]
    assert sum("0 compiled, 1 reused" in log for log in logs) >= len(logs) / 2

    cache = Cache()
    assert sum(entry.size for entry in cache.entries("compiled")) > 10_000
    cache.prune(0)
    assert not list(cache.root.glob("compiled/*"))


def test_bytecode_is_kept_by_content_and_stays_out_of_the_users_folders(tool, project, tmp_path):
    # The same size, and written within a second: Python's own test would not tell them apart.
    standin = project(
        {1: change(COMPILER, "COST = 1", "COST = 2"), 2: change(COMPILER, "COST = 2", "COST = 3")}, commits=2
    )
    (tmp_path / "mine.py").write_text("")
    script = "import mine, torch.compiler as c; print('cost', c.COST)"

    def log_at(position, out):
        flags = [*standin.places, "--at", standin.shas[position], "--env", "PYTHONDONTWRITEBYTECODE=1"]
        assert tool("check", *flags, "--run", f'python -v -c "{script}"', "--out", tmp_path / out)["verdict"] == "pass"
        text = next((tmp_path / out).rglob("*.log")).read_text()
        loaded = [name for name in ("__init__", "compiler") if re.search(rf"torch/__pycache__/{name}\S+ matches", text)]
        return int(re.search(r"(?m)^cost (\d)", text)[1]), loaded

    assert log_at(1, "first") == (2, ["__init__"])
    assert log_at(2, "other") == (3, ["__init__"])
    assert log_at(1, "again") == (2, ["__init__", "compiler"])
    assert not (tmp_path / "__pycache__").exists()
