import numpy as np
import pytest
from scipy import special, stats

from edgewise.kernels.tails import log_chi2_tail, log_f_tail

STATISTICS = [1e-9, 0.01, 0.5, 1, 2.5, 9, 40, 300]


@pytest.mark.parametrize("df1", [1, 2, 3, 4, 25])
@pytest.mark.parametrize("df2", [1, 5, 358, 100_000])
def test_f_tail(df1, df2):
    statistics = [value for value in STATISTICS if value * df1 < 1000]
    found = [log_f_tail(float(value), float(df1), float(df2)) for value in statistics]
    np.testing.assert_allclose(found, stats.f.logsf(statistics, df1, df2), rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize("df", [1, 2, 3, 4, 9, 200])
def test_chi2_tail(df):
    found = [log_chi2_tail(float(value), float(df)) for value in STATISTICS]
    np.testing.assert_allclose(found, stats.chi2.logsf(STATISTICS, df), rtol=1e-11, atol=1e-15)


def test_tails_below_the_smallest_float():
    assert log_chi2_tail(1e4, 1.0) == pytest.approx(np.log(2) + special.log_ndtr(-100), rel=1e-12)
    assert log_chi2_tail(1e4, 4.0) == pytest.approx(-5000 + np.log(5001), rel=1e-12)
    assert log_f_tail(1e6, 2.0, 1000.0) == pytest.approx(-500 * np.log(2001), rel=1e-12)
