"""What the tests of tiles and sweeps share."""

import pytest

from tests.tiling.budgets import always_sweeping


@pytest.fixture
def sweeping():
    with always_sweeping():
        yield
