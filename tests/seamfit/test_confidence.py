"""Confidence as the product of being joined rightly and of standing upright."""

import numpy as np
import pytest
from scipy.special import logit

from metsweep import Solution
from metsweep_baselines.seamfit.arrange import Arrangement

TWO_PLACED_AND_ONE_LEFT_OUT = Solution([0, 1, -1], [0, 0, 0])


@pytest.mark.parametrize("joined", [0.8, 1 - 1e-9])
def test_no_seam_hides_a_doubtful_gauge_and_no_gauge_harms_a_fragment_left_out(joined):
    found = Arrangement(TWO_PLACED_AND_ONE_LEFT_OUT, np.ones((3, 1)), None, 0.0, gauge=0.6)
    weights = np.array([logit(joined)])
    expected = [0.6 * joined, 0.6 * joined, joined]
    assert found.confidence(weights, any_gauge=True) == pytest.approx(expected)
    assert found.confidence(weights, any_gauge=False) == pytest.approx([joined] * 3)
