"""Writes the Parquet and Arrow files in this folder, with pyarrow, Polars and DuckDB."""

import datetime as dt
import os
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

os.chdir(Path(__file__).parent)

point = pa.struct([("x", pa.float32()), ("on", pa.date32())])
columns = {
    "i8": (-128, pa.int8()),
    "u32": (2**32 - 1, pa.uint32()),
    "u64": (2**64 - 1, pa.uint64()),
    "f16": (0.1, pa.float16()),
    "f32": (0.1, pa.float32()),
    "f64": (float("nan"), pa.float64()),
    "price": (Decimal("-0.050"), pa.decimal128(7, 3)),
    "huge": (Decimal("1234567890123456789012345678901234567890.12"), pa.decimal256(50, 2)),
    "flag": (True, pa.bool_()),
    "day": (dt.date(2024, 3, 4), pa.date32()),
    "day64": (dt.date(1969, 12, 31), pa.date64()),
    "far": (2_932_897, pa.date32()),
    "clock": (18_367, pa.time32("s")),
    "fine": (18_367_000_000_001, pa.time64("ns")),
    "local": (-1, pa.timestamp("ns")),
    "zoned": (1_709_528_767, pa.timestamp("s", "Europe/Berlin")),
    "early": (-70_000_000_000_000, pa.timestamp("ms")),
    "took": (-363_723_500, pa.duration("ms")),
    "text": ("00501 é", pa.string()),
    "bytes": (b"\x00\xff", pa.binary()),
    "pair": (b"ab", pa.binary(2)),
    "id": (bytes(range(16)), pa.uuid()),
    "doc": ('{"a": [1.10, null]}', pa.json_()),
    "kind": ("red", pa.dictionary(pa.int8(), pa.string())),
    "tags": (["a", None], pa.list_(pa.string())),
    "grid": ([[1, 2], [3, 4]], pa.list_(pa.list_(pa.int16(), 2))),
    "point": ({"x": 1.1, "on": dt.date(2024, 3, 4)}, point),
    "names": ([(1, "one"), (2, None)], pa.map_(pa.int32(), pa.string())),
    "none": (None, pa.null()),
}
table = pa.table({name: pa.array([value, None], kind) for name, (value, kind) in columns.items()})
pq.write_table(table, "types.parquet", write_statistics=False)
with pa.ipc.new_file("types.arrow", table.schema) as file:
    file.write_table(table)

small = pa.table({"id": [1, 2, 3], "name": pa.array(["a", None, "a"]).dictionary_encode()})
small = small.append_column("span", pa.array([(1, -2, 3), None, None], pa.month_day_nano_interval()))
with pa.ipc.new_stream(
    "stream.arrow", small.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
) as file:
    file.write_table(small, max_chunksize=2)

moments = pa.array([dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31, 23, 59, 59, 999_999)])
pq.write_table(
    pa.table({"at": moments}), "int96.parquet", use_deprecated_int96_timestamps=True, store_schema=False
)
days = pa.array([[0], [2_932_897]], pa.list_(pa.date32()))
pq.write_table(pa.table({"days": days, "trip": pa.array([None, {"on": 2_932_897}], point)}), "far.parquet")

frame = pl.DataFrame(
    {
        "size": pl.Series(["big", None], dtype=pl.Enum(["small", "big"])),
        "wide": pl.Series([2**100, -1], dtype=pl.Int128),
        "took": [dt.timedelta(days=1, seconds=1), None],
        "items": [[{"sku": "a long name for an item", "n": 1}], []],
    }
)
frame.write_parquet("polars.parquet")
frame.write_ipc("polars.arrow", compression="lz4")

duckdb.sql("""
COPY (SELECT 'b'::ENUM('a', 'b') AS kind, INTERVAL '14 months 1 day 2 hours' AS span, TIME '24:00:00' AS clock,
             '00010203-0405-0607-0809-0a0b0c0d0e0f'::UUID AS id, '[1, "x"]'::JSON AS doc,
             MAP {'k': [1.5::DECIMAL(3, 2)]} AS lists)
TO 'duckdb.parquet'
""")
