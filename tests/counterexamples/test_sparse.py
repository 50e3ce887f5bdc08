import numpy as np
import pytest

import symconv as sc
from symconv.counterexamples.sparse import evaluate_sparsely
from symconv.counterexamples.unknowns import STYLES, draw_weights
from symconv.graph.evaluation import evaluate


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("style", range(STYLES))
@pytest.mark.parametrize("pixel", [1, np.inf])
def test_skipping_zeros_changes_no_output(style, pixel):
    random = np.random.default_rng(style)
    image = random.normal(size=(200, 190))
    image[50, 60] = pixel
    graph = sc.Conv((3, 2), stride=2, dilation=2, padding=1).graph(image.shape)
    weights = draw_weights(graph, style, random)
    np.testing.assert_allclose(evaluate_sparsely(graph, image, weights), evaluate(graph, image, weights), atol=1e-12)
