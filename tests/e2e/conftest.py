import pytest
from harness import Box


@pytest.fixture
def box():
    scratch = Box()
    yield scratch
    scratch.close()
