import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.faults.fuzzing.properties import PIECES, PROPERTIES


@pytest.mark.parametrize("name", PROPERTIES)
@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.data())
def test_holds_for_any_text(name, data):
    PROPERTIES[name]("".join(data.draw(st.lists(st.sampled_from(PIECES[name]), min_size=3, max_size=30))))
