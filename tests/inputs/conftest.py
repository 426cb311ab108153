import pytest

from tests.inputs.alterations import Haxby
from tests.support import writable_copy


@pytest.fixture
def haxby(data, tmp_path):
    return Haxby(writable_copy(data / "haxby-slice", tmp_path / "haxby"))
