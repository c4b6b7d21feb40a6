import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.gate.bundle.texts import TextReader, TextWriter
from tests.support.strategies import json_values

texts = st.builds(
    str.__mul__, st.text('a"\\:é\n{\ud83d', max_size=3), st.sampled_from([1, 400, 1200])
)


@given(json_values(texts), st.lists(texts, max_size=2))
def test_any_value_is_read_back(value, in_traffic):
    writer, traffic = TextWriter(), json.dumps(in_traffic).encode()
    data = writer.take_out(json.dumps([value, in_traffic], separators=(",", ":")).encode())
    assert TextReader(traffic, writer.file(traffic)).parse(data) == [value, in_traffic]


def test_a_text_that_the_traffic_holds_is_not_written_again():
    text, writer = "é" + random.Random(1).randbytes(2000).hex(), TextWriter()
    data = writer.take_out(json.dumps([text] * 3).encode())
    assert len(data) < 200 and writer.file(json.dumps([text], ensure_ascii=False).encode()) is None
    with pytest.raises(ValueError, match="no longer hold"):
        TextReader(None, None).parse(data)
