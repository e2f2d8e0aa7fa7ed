import pytest
from hypothesis import given
from hypothesis import strategies as st

from bisect_tool.errors import InputError
from bisect_tool.model import Case
from bisect_tool.triage.repro import parse_repro


def read(line):
    return {name: value for name, value in Case.parse(parse_repro(line)).as_dict().items() if name != "runner_args"}


@pytest.mark.parametrize(
    ("arguments", "more"),
    [
        ("torchbench m", {}),
        ("torchbench m last 16", {"channels_last": True, "batch_size": 16}),
        ("torchbench m amp first dynamic 0 training", {"dtype": "amp", "shape": "dynamic", "mode": "training"}),
        ("single inference accuracy torchbench m float32 first static cpp 64", {"threads": "single", "batch_size": 1, "wrapper": "cpp"}),
        ("multiple inference performance torchbench m amp_fp16 first static default 0 off",
         {"threads": "multiple", "scenario": "performance", "dtype": "amp_fp16", "freezing": False}),
        ("multiple inference accuracy torchbench m float32 first static default 0 on aot_inductor",
         {"threads": "multiple", "freezing": True, "backend": "aot_inductor"}),
        ("multiple inference accuracy torchbench m float32 first static default 0 aot_inductor",
         {"threads": "multiple", "backend": "aot_inductor"}),
    ],
)  # fmt: skip
@pytest.mark.parametrize("script", ["bash inductor_single_run.sh", "$ ./scripts/inductor_single_test.sh"])
def test_each_form_of_the_legacy_line(script, arguments, more):
    assert read(f"{script} {arguments}") == {"suite": "torchbench", "model": "m", **more}


def test_the_runners_own_line():
    line = "A=1 TORCHINDUCTOR_CPP_WRAPPER=1 python benchmarks/dynamo/huggingface.py --accuracy --training \\\n"
    line += (
        "--amp --amp-dtype bfloat16 -dcuda --batch_size=2 --only=T5Small --output /tmp/x.csv --cosine 2>&1 | tee log"
    )
    assert Case.parse(parse_repro(line)) == Case(
        model="T5Small", suite="huggingface", device="cuda", dtype="amp_bf16", mode="training", wrapper="cpp",
        freezing=False, batch_size=2, env=(("A", "1"),), runner_args=("--cosine",),
    )  # fmt: skip


@given(
    st.lists(
        st.sampled_from(
            [
                "inductor_single_run.sh",
                "torchbench.py",
                "torchbench",
                "single",
                "--only",
                "m",
                "'",
                "0",
                "--amp-dtype",
                "",
                "|",
                "-d",
            ]
        )
    )
)
def test_any_line_gives_a_case_or_a_clear_error(words):
    try:
        case = Case.parse(parse_repro(" ".join(words)))
    except InputError as error:
        assert str(error)
    else:
        assert case.run is None and case.suite == "torchbench"
