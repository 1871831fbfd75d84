import pytest

from tests.runtime.harness import LANGUAGES, Loader


@pytest.fixture(params=LANGUAGES)
def loader(request, tmp_path):
    """A test that takes this runs once with each loader."""
    return Loader(request.param, tmp_path)
