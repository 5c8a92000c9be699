import pytest
from harness import Box
from sites import certificate, plain, site  # noqa: F401


@pytest.fixture
def box():
    scratch = Box()
    yield scratch
    scratch.close()
