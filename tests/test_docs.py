"""The manual against the code."""

import json
import re
import runpy
from dataclasses import fields
from pathlib import Path

import jsonschema
import pytest
import yaml

from bisect_tool.triage.plan import _PlanFile, parse_plan
from bisect_tool.triage.report import read_report

ROOT = Path(__file__).parents[1]
PAGES = sorted(page for pattern in ("*.md", "docs/*.md", "b*/**/README.md") for page in ROOT.glob(pattern))


def schema(name):
    return json.loads((ROOT / "docs" / "schemas" / f"{name}.schema.json").read_text())


def test_the_reference_is_what_the_code_generates():
    generated = runpy.run_path(str(ROOT / "docs" / "generate.py"))["generated"]()
    assert [path.name for path, text in generated.items() if path.read_text() != text] == []


def test_the_plans_schema_has_the_keys_that_are_read():
    assert schema("plan")["properties"].keys() == {field.name for field in fields(_PlanFile)}


def test_a_printed_plan_fits_its_schema():
    report = "It works in 2.6.0 and fails in 2.7.0.\nA=1 python timm_models.py --only dla102 --batch-size 4 -n10 -t 2"
    jsonschema.validate(read_report(report).as_json(), schema("plan"))


@pytest.mark.parametrize("page", ["SKILL.md", "docs/formats.md"])
def test_the_example_plan_fits_the_schema_and_is_read(page):
    [example] = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / page).read_text())
    jsonschema.validate(yaml.safe_load(example), schema("plan"))
    assert parse_plan(example, page).cases


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []
