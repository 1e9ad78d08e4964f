"""pyarrow's side of the Parquet tests: `write FOLDER`, then `check FOLDER`."""

import base64
import datetime as dt
import json
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

EPOCH = dt.datetime(1970, 1, 1)
MOMENTS = [dt.datetime(2024, 2, 29, 1, 2, 3, 4000), None, dt.datetime(1931, 1, 1), EPOCH]
FLOATS = [0.1, -0.0, float("nan"), float("inf"), float("-inf"), 3.0, None, 6e-8, 1e-7]
POINT = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
COLUMNS = {
    "text": (pa.string(), ['é "\\\n\t\0😀', "", None]),
    "large": (pa.large_string(), ["long " * 50, None]),
    "flag": (pa.bool_(), [True, False, None]),
    "i8": (pa.int8(), [-128, 127, None]),
    "u32": (pa.uint32(), [2**32 - 1, 0]),
    "u64": (pa.uint64(), [2**64 - 1, 0]),
    "f16": (pa.float16(), FLOATS),
    "f32": (pa.float32(), FLOATS),
    "f64": (pa.float64(), [*FLOATS, 1e16, 12345678901234568e0, 1e300, 2.0**60]),
    "nothing": (pa.null(), [None]),
    "tokens": (pa.list_(pa.int32()), [[1, None, 3], [], None, list(range(300))]),
    "flags": (pa.list_(pa.bool_()), [[True, False, True], [], [None]]),
    "nested": (pa.list_(pa.list_(pa.int64())), [[[1], [], None, [2, 3]], [], None, [[]]]),
    "point": (POINT, [{"x": 1, "tags": ["a", "b"]}, None, {"x": None, "tags": []}]),
    "points": (pa.list_(POINT), [[{"x": 1, "tags": ["a", None]}, None, {"x": 2}], [], None]),
    "kind": (pa.dictionary(pa.int32(), pa.string()), ["cat", "dog", None]),
    "blob": (pa.binary(), [b"\0\xff", b"", None]),
    "digest": (pa.binary(16), [bytes(range(16)), None]),
    "day": (pa.date32(), [dt.date(1960, 1, 2), None]),
    "clock": (pa.time32("ms"), [dt.time(1, 2, 3, 4000), None]),
    "at": (pa.timestamp("ms"), MOMENTS),
    "at_ns": (pa.timestamp("ns"), MOMENTS),
    "at_utc": (pa.timestamp("us", "UTC"), MOMENTS),
    "price": (pa.decimal128(7, 2), [Decimal("-0.05"), Decimal("12345.60"), None]),
    "debt": (pa.decimal128(38, 0), [Decimal(-(10**37)), Decimal(0)]),
    "counts": (pa.map_(pa.string(), pa.int8()), [[("a", 1), ("b", None)], [], None]),
}
TAGS = {
    "\0bytes": base64.b64decode,
    "\0date": lambda days: EPOCH.date() + dt.timedelta(days),
    "\0time": lambda us: (EPOCH + dt.timedelta(microseconds=us)).time(),
    "\0timestamp": lambda at: (EPOCH + dt.timedelta(microseconds=at[0])).replace(
        tzinfo=dt.timezone.utc if at[1] else None
    ),
    "\0decimal": Decimal,
    "\0map": lambda pairs: [tuple(pair) for pair in pairs],
}
ROWS = 200


def write(folder):
    table = pa.table({name: pa.array((values * ROWS)[:ROWS], kind) for name, (kind, values) in COLUMNS.items()})
    table = table.add_column(0, pa.field("id", pa.int64(), nullable=False), [list(range(ROWS))])
    small_pages = {"data_page_size": 200, "write_batch_size": 7}
    for name, options in {
        "default": {},
        "groups": {"row_group_size": 33, "compression": "zstd", "write_page_index": True},
        "pages": {"use_dictionary": False, "compression": "gzip", **small_pages},
        "v2": {"data_page_version": "2.0", "compression": "lz4", **small_pages},
        "integers": {"store_decimal_as_integer": True, "compression": "brotli"},
        "item": {"use_compliant_nested_type": False, "compression": "none"},
    }.items():
        pq.write_table(table, folder / f"{name}.parquet", **options)
    spark = table.select(["id", "at_ns"])
    pq.write_table(spark, folder / "spark.parquet", use_deprecated_int96_timestamps=True)
    pq.write_table(table.slice(0, 0), folder / "empty.parquet")


def untag(value):
    return next((TAGS[key](inner) for key, inner in value.items() if key in TAGS), value)


def spelled(value):
    """Tells 1 from 1.0 and 0.0 from -0.0, and makes NaN equal to itself."""
    return value.isoformat() if isinstance(value, dt.datetime) else repr(value)


def assert_same(name, got, want):
    assert len(got) == len(want), (name, len(got), len(want))
    for ours, theirs in zip(got, want, strict=True):
        assert list(ours) == list(theirs), (name, list(ours))
        for key in theirs:
            assert spelled(ours[key]) == spelled(theirs[key]), (name, key, ours[key], theirs[key])


def check(folder):
    for path in folder.glob("*.parquet"):
        original = pq.read_table(path)
        lines = path.with_suffix(".rows").read_bytes().splitlines()
        assert_same(path, [json.loads(x, object_hook=untag) for x in lines], original.to_pylist())
        copy = pq.read_table(path.with_suffix(".copy"))
        assert copy.schema == original.schema, (path, copy.schema)
        assert_same(path, copy.to_pylist(), original.to_pylist())


{"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
