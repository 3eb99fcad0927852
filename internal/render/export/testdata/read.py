"""Checks the files that TestOutsideReadersOpenEveryFormat wrote.

Usage: read.py FOLDER GEOPARQUET_SCHEMA
"""

import json
import sys
from pathlib import Path

import duckdb
import geopandas
import jsonschema
import polars
import pyarrow.parquet

COLUMNS = ["n", "name", "never", "when"]


def check_rows(frame: geopandas.GeoDataFrame, count: int) -> None:
    numbers = [int(n) for n in frame["n"]]
    assert sorted(numbers) == list(range(count))
    assert list(frame["name"]) == [f'é,"{n % 3}' for n in numbers]
    places = [None if g is None else (g.x, g.y) for g in frame.geometry]
    assert places == [None if n == 1 else (n * 7919 % 1000, n) for n in numbers]


def check_text(folder: Path) -> None:
    for extension in ["geojson", "geojsonl", "csv"]:
        frame = geopandas.read_file(folder / f"small.{extension}")
        check_rows(frame, 10)
        assert [c for c in frame.columns if c in COLUMNS] == COLUMNS
    assert geopandas.read_file(folder / "small.geojson").crs.to_epsg() == 5070
    assert geopandas.read_file(folder / "planar.geojson").crs.is_engineering


def check_parquet(path: Path, count: int, schema: Path) -> None:
    file = pyarrow.parquet.ParquetFile(path, page_checksum_verification=True)
    assert file.read().column_names == ["geometry", "bbox", *COLUMNS, "pad"]
    assert file.num_row_groups > 2 or count == 0
    rules = json.loads(schema.read_text())
    # The schema of PROJJSON is a link, and pyproj judges the CRS below.
    column = rules["properties"]["columns"]["patternProperties"][".+"]
    column["properties"]["crs"] = {"type": "object"}
    jsonschema.validate(json.loads(file.metadata.metadata[b"geo"]), rules)

    frame = geopandas.read_parquet(path)
    check_rows(frame, count)
    assert frame.crs.to_epsg() == 5070
    assert [t.timestamp() for t in frame["when"]] == list(frame["n"])
    window = geopandas.read_parquet(path, bbox=(0, 10, 1000, 19))
    assert len(window) == min(count, 10)
    assert polars.read_parquet(path)["n"].sum() == sum(range(count))
    query = "select count(distinct n) from read_parquet(?)"
    assert duckdb.execute(query, [str(path)]).fetchone() == (count,)


def check_nearest(path: Path) -> None:
    table = pyarrow.parquet.read_table(path)
    ours = ["_key", "_partition", "_offset", "_timestamp", "_row", "_distance"]
    assert table.column_names == ["geometry", "bbox", *COLUMNS, *ours, "_extra"]
    assert table["_distance"].to_pylist() == list(range(3000))
    assert table["n"][1:4].to_pylist() == [1, None, 3]
    assert table["_extra"][1:4].to_pylist() == [None, '{"n":"two"}', None]
    assert geopandas.read_parquet(path)["_extra"][2] == '{"n":"two"}'
    assert polars.read_parquet(path)["_extra"][2] == '{"n":"two"}'
    query = "select _extra->>'n' from read_parquet(?) where n is null"
    assert duckdb.execute(query, [str(path)]).fetchall() == [("two",)]


def check_names(path: Path) -> None:
    frame = geopandas.read_parquet(path, bbox=(0, 0, 5, 5))
    assert list(frame.columns[1:5]) == ["__filename_2", "__filename_1", "a_b", "a_c"]
    assert list(frame.iloc[0])[1:] == [*range(11), 0]
    assert polars.read_parquet(path).row(0)[2:] == (*range(11), 0)


if __name__ == "__main__":
    folder, schema = map(Path, sys.argv[1:])
    check_text(folder)
    check_parquet(folder / "large.parquet", 9000, schema)
    check_parquet(folder / "empty.parquet", 0, schema)
    check_nearest(folder / "nearest.parquet")
    check_names(folder / "names.parquet")
