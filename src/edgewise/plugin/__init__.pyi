# The names of this package, which __init__.py reads from here and imports on first use.
# fmt: off
# isort: skip_file
from edgewise.contract.columns import found_together as found_together
from edgewise.contract.context import Context as Context, Prepared as Prepared
from edgewise.contract.hooks import (
    Command as Command, Demo as Demo, Format as Format, Plot as Plot, hookimpl as hookimpl,
)
from edgewise.contract.inputs import Input as Input, Inputs as Inputs
from edgewise.contract.pairs import Block as Block, Grid as Grid, Listed as Listed, Pairs as Pairs, Triangle as Triangle
from edgewise.contract.parameters import Parameters as Parameters, Selection as Selection
from edgewise.contract.reading import Reading as Reading
from edgewise.contract.scorer import (
    Edges as Edges, Note as Note, Plan as Plan, Scorer as Scorer, Scores as Scores, Summary as Summary,
)
from edgewise.contract.table_scorer import Restating as Restating, TableScorer as TableScorer, restate as restate
from edgewise.core_scorers.profiles import (
    PROFILE_INPUTS as PROFILE_INPUTS, ProfileParameters as ProfileParameters, Profiles as Profiles,
    read_profiles as read_profiles,
)
from edgewise.data.arrow import table_of as table_of, to_numpy as to_numpy
from edgewise.data.samples import covariate_basis as covariate_basis
from edgewise.data.matrix import Matrix as Matrix
from edgewise.data.samples import shared_samples as shared_samples
from edgewise.data.table import Table as Table
from edgewise.engine.selection import DEFAULT_FDR as DEFAULT_FDR, KEEP_ALL_UP_TO as KEEP_ALL_UP_TO
from edgewise.errors import (
    EdgewiseError as EdgewiseError, counted as counted, flag as flag, some as some, unknown as unknown,
)
from edgewise.inputs.declared import (
    IdsInput as IdsInput, MatrixInput as MatrixInput, NetworkInput as NetworkInput, TableInput as TableInput,
    read_inputs as read_inputs,
)
from edgewise.inputs.genotypes.declared import GenotypesInput as GenotypesInput
from edgewise.inputs.text.source import TableSource as TableSource
from edgewise.lazy import require as require
from edgewise.runs.views import asserted_edges as asserted_edges
from edgewise.runtime.buffers import pooled as pooled
