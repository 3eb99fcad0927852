"""Demands that outside readers find the same good rows, types and CRS in each live index as in the first."""

import json
import sys
from collections.abc import Callable

import duckdb
import geopandas
import polars
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable


def describe(index: str) -> tuple[object, ...]:
    table = DeltaTable(index)
    rows = pa.table(table.scan().read_all()).to_pylist()
    good = [
        sorted((name, repr(value)) for name, value in row.items() if name not in ("_offset", "_timestamp"))
        for row in rows
        if (row["_key"] or b"").startswith(b"good")
    ]
    files = table.file_uris()
    assert sum(len(geopandas.read_parquet(file)) for file in files) == len(rows) == len(table.to_pandas())
    systems = {json.dumps(json.loads(pq.read_metadata(file).metadata[b"geo"])) for file in files}
    return sorted((f.name, str(f.type)) for f in table.schema().fields), systems, len(good), sorted(good)


def check_folder_is_refused(index: str) -> None:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    readers: list[Callable[[], object]] = [
        lambda: geopandas.read_parquet(index),
        lambda: db.read_parquet(index).count("*").fetchall(),
        lambda: polars.read_parquet(f"{index}/*.parquet"),
    ]
    for number, read in enumerate(readers):
        try:
            read()
        except Exception as error:
            # Polars names no file.
            assert "LIVE-INDEX" in str(error) or number == 2, error
        else:
            raise AssertionError(f"reader {number} took a live index for a plain folder")


def main(clean: str, *others: str) -> None:
    check_folder_is_refused(clean)
    want = describe(clean)
    for index in others:
        got = describe(index)
        assert got == want, (index, got[:3], want[:3])


if __name__ == "__main__":
    main(*sys.argv[1:])
