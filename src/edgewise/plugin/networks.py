"""For scorers that take networks: matching their nodes and pairs to the data's, and judging by a gold standard."""

# ruff: noqa: F401
from edgewise.analysis.curves import Ranking
from edgewise.analysis.gold_standard import GoldStandard
from edgewise.analysis.matching import PairIndex, file_facts, is_directed, match_nodes
from edgewise.data.ids import positions
from edgewise.runs.views import asserted_ends, ends_of, is_imported, numbers_in, origin_of
