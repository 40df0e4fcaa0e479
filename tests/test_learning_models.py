"""The models, and the costs counted from them."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

from fedtempo.learning.paper_costs import paper_costs


def test_fitting_cnn12_recovers_the_split_papers_table_ii():
    pooled = paper_costs()[2::3]
    cuts, work, size = np.array([(c.cut, c.operations / 1e9, c.parameters / 1e6) for c in pooled]).T
    line = np.polyfit(cuts, work, 1)
    (scale, rate), _ = curve_fit(lambda cut, a, b: a * np.exp(b * cut), cuts, size, (0.1, 0.5))
    assert (*line, scale, rate) == pytest.approx((0.3779, -0.212, 0.1098, 0.4711), abs=5e-5)
    errors = np.polyval(line, cuts) - work, scale * np.exp(rate * cuts) - size
    assert [np.sqrt(np.mean(error**2)) for error in errors] == pytest.approx([0.0004, 0.0909], abs=5e-5)
