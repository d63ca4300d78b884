"""The manual is executed and checked."""

import re
import shlex

import pytest

from docs.make_reference import PAGE, reference
from tests.support import ROOT, shared

TUTORIAL_DATA = {
    "causal": ["geuvadis"],
    "modules": ["yeastract", "string"],
    "priors": ["yeast_metabolic_cycle", "string", "cyc2008"],
    "epistasis": ["qtl"],
}


def commands_of(tutorial):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "tutorials" / f"{tutorial}.md").read_text("utf-8"), re.S)
    return [line for block in blocks for line in block.replace("\\\n", " ").splitlines() if line.strip()]


@pytest.mark.parametrize("tutorial", TUTORIAL_DATA)
def test_a_tutorial_runs(cli, tmp_path, tutorial):
    for folder in TUTORIAL_DATA[tutorial]:
        for file in shared(f"data/{folder}").glob("[!S]*"):
            (tmp_path / file.name).symlink_to(file)
    commands = [shlex.split(line, comments=True) for line in commands_of(tutorial)]
    assert len(commands) > 2
    for program, *words in commands:
        assert program == "edgewise"
        printed = cli(*words)
        assert printed.out or printed.err
        assert ": kept 0 of" not in printed.out


def test_the_reference_is_current():
    assert PAGE.read_text("utf-8") == reference(), "Run: python -m docs.make_reference"


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], (page.name, anchor)
