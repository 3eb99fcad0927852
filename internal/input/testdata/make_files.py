"""Write files of every type into a folder, with writers that we did not write."""

import datetime as dt
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

INSTANT = dt.datetime(2024, 2, 29, 12, 30, 1, 5000, dt.UTC)
NAIVE = INSTANT.replace(tzinfo=None)
WIDE = Decimal("-12345678901234567890.123456789")


def write_types(folder: Path) -> None:
    """One row of values and one of nulls."""
    columns = {
        "flag": (True, pa.bool_()),
        "small": (-5, pa.int8()),
        "big": (2**53 + 1, pa.int64()),
        "u32": (2**32 - 1, pa.uint32()),
        "u64": (2**64 - 1, pa.uint64()),
        "half": (np.float16(-1.5), pa.float16()),
        "single": (0.25, pa.float32()),
        "zip": ("00501", pa.string()),
        "blank": ("", pa.string()),
        "blob": (b"\x00\xff", pa.binary()),
        "price": (Decimal("-1.25"), pa.decimal128(5, 2)),
        "wide": (WIDE, pa.decimal128(38, 9)),
        "day": (INSTANT.date(), pa.date32()),
        "clock": (NAIVE.time(), pa.time32("ms")),
        "zoned": (INSTANT, pa.timestamp("ms", "Europe/Paris")),
        "nanos": (1, pa.timestamp("ns", "UTC")),
        "naive": (NAIVE, pa.timestamp("us")),
        "id": (uuid.UUID(int=1).bytes, pa.uuid()),
        "doc": ('{ "a":\n1 }', pa.json_()),
        "never": (None, pa.null()),
        "lists": ([[1, None], [], None], pa.list_(pa.list_(pa.int32()))),
        "tags": ([("k", ["v"])], pa.map_(pa.string(), pa.list_(pa.string()))),
        "record": ({"b": [{"c": 1.5}, None], "a": "x"}, None),
        "lon": (1.0, pa.float64()),
        "lat": (2, pa.int32()),
    }
    table = pa.table({k: pa.array([v, None], t) for k, (v, t) in columns.items()})
    pq.write_table(table, folder / "types.parquet", store_decimal_as_integer=True)
    pq.write_table(
        table.select(["naive", "price", "lon", "lat"]),
        folder / "legacy.parquet",
        use_deprecated_int96_timestamps=True,
    )


def write_pages(folder: Path) -> None:
    """Many row groups of many small pages. Row 7001 has a bad geometry."""
    rows = range(10_000)
    table = pa.table(
        {
            "wkt": [f"POINT ({i} 0)" if i != 7000 else "POINT" for i in rows],
            "list": [[f"{i}"] * (i % 4) for i in rows],
        }
    )
    pq.write_table(
        table,
        folder / "pages.parquet",
        row_group_size=3000,
        data_page_size=512,
        write_batch_size=50,
        use_dictionary=False,
    )
    pq.write_to_dataset(
        pa.table({"x": [1], "y": [2], "state": ["New York"]}),
        folder / "hive",
        partition_cols=["state"],
    )


def write_seeking(folder: Path) -> None:
    """The same rows in each layout that a reader must find its way in."""
    rows = range(3000)
    table = pa.table(
        {
            "wkt": [f"POINT ({i} 0)" if i != 2000 else "POINT" for i in rows],
            "flag": [i % 3 == 0 if i % 7 else None for i in rows],
            "kind": [f"{i % 5}" * 200 if i % 11 else None for i in rows],
            "list": [[{"n": i}] * (i % 4) if i % 13 else None for i in rows],
            "never": pa.nulls(len(rows)),
        }
    )
    for version in ("1.0", "2.0"):
        for index in (False, True):
            for group in (700, len(rows)):
                pq.write_table(
                    table,
                    folder / f"seek-{version}-{index}-{group}.parquet",
                    row_group_size=group,
                    data_page_size=64,
                    write_batch_size=37,
                    data_page_version=version,
                    write_page_index=index,
                )
    with duckdb.connect() as db:
        db.from_arrow(table).write_parquet(str(folder / "seek-duckdb.parquet"))


def write_typed_geometry(folder: Path) -> None:
    """Parquet's own GEOMETRY type, with no geo metadata."""
    with duckdb.connect() as db:
        rows = db.sql("SELECT 'POINT (1 2)'::GEOMETRY AS place, 7 AS n")
        path = str(folder / "typed.parquet")
        rows.query("t", f"COPY t TO '{path}' (GEOPARQUET_VERSION 'NONE')")
    assert b"geo" not in (pq.read_metadata(path).metadata or {})


def write_layers(folder: Path) -> None:
    """A clockwise ring with Z, and numbers that printing at 15 digits would change."""
    ring = "POLYGON Z ((0.30000000000000004 0 1, 0 1 2, 1 1 3, 0.30000000000000004 0 1))"
    frame = geopandas.GeoDataFrame(
        {"zip": ["00501"], "code": ["12"], "big": [2**53 + 1], "real": [0.5]},
        geometry=[shapely.from_wkt(ring)],
        crs="EPSG:5070",
    )
    frame.to_file(folder / "-layer.shp")
    frame.to_file(folder / "layer.fgb")
    frame.to_file(folder / "layer.gpkg", layer="a (b)")
    frame.to_parquet(folder / "layer.parquet", geometry_encoding="geoarrow")
    for name in ("first", "second"):
        frame.assign(code=name).to_file(folder / "layers.gpkg", layer=name)


if __name__ == "__main__":
    for write in (write_types, write_pages, write_typed_geometry, write_layers):
        write(Path(sys.argv[1]))
    write_seeking(Path(sys.argv[1]))
