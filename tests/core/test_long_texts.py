import json
import random

from hypothesis import given
from hypothesis import strategies as st

from driftgate.core.long_texts import long_texts, put_back, take_out
from tests.support.strategies import json_values

texts = st.builds(
    str.__mul__, st.text('a"\\:é\n{\ud83d', max_size=3), st.sampled_from([1, 400, 1200])
)


@given(json_values(texts))
def test_any_value_is_read_back(value):
    data, taken = json.dumps([value, {"driftgate:text": "a"}], separators=(",", ":")).encode(), {}
    assert put_back(take_out(data, taken), taken.get) == data


def test_a_text_has_one_id_however_it_is_escaped():
    text, taken = "é" + random.Random(1).randbytes(2000).hex(), {}
    assert len(take_out(json.dumps([text] * 3).encode(), taken)) < 200
    assert dict(long_texts(json.dumps([text], ensure_ascii=False).encode())).keys() == taken.keys()
