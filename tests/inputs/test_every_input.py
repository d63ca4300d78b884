"""Each kind of table that a scorer takes gives the same edges in any form."""

import numpy as np
import pandas as pd
import pytest

import edgewise as ew
from tests.cases import CASES
from tests.forms import FORMS

ONE_OF_EACH_KIND = ["causal", "jaccard", "pcc", "delta", "delta-fitness", "delta-dose", "prior", "gxe"]
NAMES_ARE_IDS = ("expression", "genotypes", "traits", "exposures", "profiles", "cohort")
# These are written for tables of three columns or more, with their ids in the first.
RESHAPING = ("id-last.csv", "row-numbers.csv", "two-headers.csv")


def as_rows(role, value):
    frame = pd.DataFrame(value)
    if role in NAMES_ARE_IDS and role != "cohort":
        frame = frame.rename(index=str, columns=str if role != "profiles" else "p{}".format)
        frame = frame.reset_index(names="gene" if role == "profiles" else "sample")
    rows = frame.astype(object).to_numpy().tolist()
    return [
        list(frame.columns),
        *([round(cell, 6) if isinstance(cell, float) else str(cell) for cell in row] for row in rows),
    ]


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_any_form_gives_the_clean_files_edges(write, name):
    arguments = CASES[name](np.random.default_rng(0))
    tables = {
        role: as_rows(role, value) for role, value in arguments.items() if isinstance(value, pd.DataFrame | np.ndarray)
    }

    def edges(form):
        def form_for(role):
            plain = form == "upper.tsv" and role in NAMES_ARE_IDS
            return "plain.tsv" if plain else form

        files = {role: write(f"{role}-{form_for(role)}", FORMS[form_for(role)](rows)) for role, rows in tables.items()}
        return ew.score(name, **arguments | files).to_pandas()

    clean = edges("plain.tsv")
    assert len(clean)
    for form in sorted(FORMS.keys() - RESHAPING):
        pd.testing.assert_frame_equal(edges(form), clean, obj=form)
