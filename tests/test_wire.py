import io
import json

import msgspec
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from grader.model.text import decode
from grader.sandbox import wire
from grader.sandbox.values import Codec, from_json, to_json

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
values = st.recursive(
    scalars | st.binary() | st.complex_numbers(allow_nan=False),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(scalars, inner),
    max_leaves=12,
)
tags = st.sampled_from(["array", "objects", "dict", "set", "bytes", "int", "frame", "<f8", "|O"])
trees = st.recursive(tags | st.integers(-2, 2**62) | st.none(), st.lists, max_leaves=10)


@seeded
@given(values)
def test_plain_data_crosses_unchanged(value):
    stream = io.BytesIO(wire.to_bytes(Codec().pack(value)))
    assert repr(Codec().unpack(wire.read_frame(stream.read, wire.Room()))) == repr(value)


@seeded
@given(npst.arrays(npst.scalar_dtypes(), npst.array_shapes(min_dims=0, min_side=0)))
def test_arrays_cross_unchanged(array):
    crossed = Codec().unpack(Codec().pack(array.T))
    assert (crossed.dtype, crossed.shape) == (array.dtype, array.T.shape)
    assert crossed.tobytes() == array.T.tobytes()


@seeded
@given(trees, st.binary(max_size=32))
def test_any_tree_is_data_or_refused(tree, bulk):
    try:
        value = Codec().unpack((msgspec.msgpack.encode(tree), bulk))
    except wire.WireError:
        return
    assert len(Codec().pack(value)[1]) <= len(bulk)


@pytest.mark.parametrize(
    "tree",
    [["array", "<f8", [10**9]], ["array", "<f8", [10**12, 0]], ["array", "|O8", [1]], ["bytes", 9]],
)
def test_a_size_is_checked_before_it_is_allocated(tree):
    with pytest.raises(wire.WireError):
        Codec().unpack((msgspec.msgpack.encode(tree), bytes(8)))


def test_a_frame_past_the_limit_is_not_read():
    with pytest.raises(wire.WireError):
        wire.read_frame(io.BytesIO(wire.HEADER.pack(1, 2**31)).read, wire.Room())


def test_tables_and_stored_answers_keep_their_labels():
    frame = pd.DataFrame({"n": [1, 2], "word": ["a", "b"]}, index=pd.Index([5, 7], name="row"))
    grouped = frame.groupby(["word", "n"]).size()
    pd.testing.assert_frame_equal(Codec().unpack(Codec().pack(frame)), frame)
    pd.testing.assert_series_equal(Codec().unpack(Codec().pack(grouped)), grouped)
    pd.testing.assert_frame_equal(from_json(json.loads(json.dumps(to_json(frame)))), frame)


@seeded
@given(st.text().map(lambda text: "x" + text.replace("\r", "")))
def test_text_reads_the_same_however_it_was_saved(text):
    saved = [text.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")]
    assert [decode(raw) for raw in saved] == [text] * 3
    assert decode("Muñoz\r\n".encode("cp1252")) == "Muñoz\n"
