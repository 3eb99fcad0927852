"""Holds other programs to the features that went into an index; see readers_test.go.

usage: readers.py log|folder CHECK.json

SHAPELOOM_TEST_READERS picks the readers of the log, separated by commas.
"""

import datetime
import functools
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import shapely

Row = dict[str, Any]

WEST, SOUTH, EAST, NORTH = -100.0, 10.0, -60.0, 50.0
# Against a double, an engine casts the column instead, and then skips no files.
WINDOW = (
    f"bbox.xmin <= CAST({EAST} AS FLOAT) AND bbox.xmax >= CAST({WEST} AS FLOAT) AND "
    f"bbox.ymin <= CAST({NORTH} AS FLOAT) AND bbox.ymax >= CAST({SOUTH} AS FLOAT)"
)


@dataclass(frozen=True)
class Read:
    """What to read: a version, or the newest, and all of it or the window."""

    index: Path
    version: int | None
    files: list[str]
    window: bool = False

    @property
    def where(self) -> str:
        return WINDOW if self.window else "true"


def delta_rs(read: Read) -> pa.Table:
    from deltalake import DeltaTable, QueryBuilder

    tables = QueryBuilder().register("shapes", DeltaTable(read.index, version=read.version))
    return pa.table(tables.execute(f"SELECT * FROM shapes WHERE {read.where}").read_all())


def polars(read: Read) -> pa.Table:
    import polars as pl

    frame = pl.scan_delta(str(read.index), version=read.version)
    if read.window:
        box = pl.col("bbox").struct
        frame = frame.filter(
            box["xmin"] <= EAST,
            box["ymin"] <= NORTH,
            box["xmax"].is_between(WEST, math.inf),  # >= would match NaN, which statistics leave out
            box["ymax"].is_between(SOUTH, math.inf),
        )
    return frame.collect().to_arrow()


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def duckdb_files(read: Read) -> pa.Table:
    files = [str(read.index / file) for file in read.files]
    query = f"FROM read_parquet(?, union_by_name = true) WHERE {read.where}"
    return connect().execute(query, [files]).to_arrow_table()


def duckdb_delta(read: Read) -> pa.Table:
    db = connect()
    package = Path(str(resources.files("duckdb_extension_delta")))
    db.load_extension(str(next(package.rglob("delta.duckdb_extension"))))  # DuckDB checks its signature
    db.execute("SET enable_geoparquet_conversion = false")  # the log says binary
    db.execute(f"ATTACH '{read.index}' AS shapes (TYPE delta)")
    at = "" if read.version is None else f"AT (VERSION => {read.version})"
    return db.execute(f"FROM shapes {at} WHERE {read.where}").to_arrow_table()


@functools.cache
def spark_session() -> Any:
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local[1]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.driver.extraClassPath": os.environ["SHAPELOOM_TEST_SPARK_JARS"] + "/*",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.warehouse.dir": tempfile.gettempdir(),
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()


def spark(read: Read) -> pa.Table:
    reader = spark_session().read.format("delta")
    if read.version is not None:
        reader = reader.option("versionAsOf", read.version)
    return reader.load(str(read.index)).where(read.where).toArrow()


def duckdb_folder(read: Read) -> pa.Table:
    return connect().execute("FROM read_parquet(?)", [str(read.index)]).to_arrow_table()


def polars_folder(read: Read) -> pa.Table:
    import polars

    return polars.read_parquet(f"{read.index}/**/*.parquet").to_arrow()


def geopandas_folder(read: Read) -> pa.Table:
    import geopandas

    return pa.table(geopandas.read_parquet(read.index).to_arrow())


def gdal_folder(read: Read) -> pa.Table:
    with tempfile.TemporaryDirectory() as folder:
        copy = f"{folder}/copy.arrow"
        command = ["ogr2ogr", "-f", "Arrow", "-lco", "GEOMETRY_ENCODING=WKB", copy, f"PARQUET:{read.index}"]
        subprocess.run(command, check=True)
        return pa.ipc.open_file(copy).read_all()


def delta_rs_writes(index: Path) -> None:
    from deltalake import write_deltalake

    write_deltalake(index, pa.table({"n": [1]}), mode="append", schema_mode="merge")


def spark_writes(index: Path) -> None:
    spark_session().sql(f"DELETE FROM delta.`{index}`")


Reader = Callable[[Read], pa.Table]
LOG_READERS: dict[str, Reader] = {
    "delta-rs": delta_rs,
    "polars": polars,
    "duckdb-files": duckdb_files,
    "duckdb-delta": duckdb_delta,
    "spark": spark,
}
FOLDER_READERS = [geopandas_folder, duckdb_folder, polars_folder, gdal_folder, delta_rs]
WRITERS = {"delta-rs": delta_rs_writes, "spark": spark_writes}
# duckdb-files is given its files, and looks at each one's footer.
SKIP_FILES = {"delta-rs", "polars", "duckdb-delta", "spark"}


def shape_of(feature: Row) -> Any:
    return feature["geometry"] and shapely.from_geojson(json.dumps(feature["geometry"]))


def expected_row(feature: Row) -> Row:
    row = dict(feature["properties"], geometry=shapely.to_wkb(shape_of(feature), flavor="iso"))
    row["seen"] = datetime.datetime.fromisoformat(row["seen"])
    row["day"] = datetime.date.fromisoformat(row["day"])
    row["tags"] = json.dumps(row["tags"], separators=(",", ":"))
    return without_nulls(row)


def without_nulls(row: Row) -> Row:
    return {name: value for name, value in row.items() if value is not None}


def compare(name: str, table: pa.Table, features: list[Row]) -> None:
    rows = sorted(table.to_pylist(), key=lambda row: row["n"])
    assert len(rows) == len(features) > 0, f"{name} gives {len(rows)} rows, not {len(features)}"
    places = {(row["_partition"], row["_offset"], row["_row"]) for row in rows}
    assert len(places) == len(rows), f"{name} gives a record's row twice"
    for row, feature in zip(rows, features, strict=True):
        got = without_nulls({column: value for column, value in row.items() if column != "bbox" and column[0] != "_"})
        want = expected_row(feature)
        if name == "gdal_folder":  # whose times are in milliseconds
            got["seen"], want["seen"] = got["seen"].replace(microsecond=0), want["seen"].replace(microsecond=0)
        assert got == want and row["_extra"] is None, f"{name} gives {row}, not {want}"


def meets_window(xmin: float, ymin: float, xmax: float, ymax: float) -> bool:
    return xmin <= EAST and xmax >= WEST and ymin <= NORTH and ymax >= SOUTH


def check_window(name: str, read: Read, segments: list[Row], features: list[Row], scratch: Path) -> None:
    """A reader that skips files by bbox does not miss those far from the window."""
    if name in SKIP_FILES:
        read = replace(read, index=shutil.copytree(read.index, scratch / name))
        far = [s["path"] for s in segments if s["cell"] >= 0 and not meets_window(**s["extent"])]
        assert len(far) > len(segments) / 3, "too few segments lie outside the window"
        for path in far:
            (read.index / path).unlink()
    inside = [feature for feature in features if meets_window(*shapely.bounds(shape_of(feature)))]
    compare(f"{name} in the window", LOG_READERS[name](replace(read, window=True)), inside)


def check_refuses_to_write(name: str, index: Path) -> None:
    before = sorted((index / "_delta_log").glob("*.json"))
    try:
        WRITERS[name](index)
    except Exception as error:
        assert "shapeloom" in str(error).replace(str(index), ""), f"{name} failed for another reason: {error}"
    assert sorted((index / "_delta_log").glob("*.json")) == before, f"{name} wrote to the index"


def check_log(name: str, index: Path, versions: list[Row], features: list[Row]) -> None:
    for version in versions:
        number = None if version is versions[-1] else version["version"]
        read = Read(index, number, [segment["path"] for segment in version["segments"]])
        compare(f"{name} at version {version['version']}", LOG_READERS[name](read), features[: version["rows"]])
    with tempfile.TemporaryDirectory() as scratch:
        check_window(name, read, versions[-1]["segments"], features, Path(scratch))
        if name in WRITERS:
            check_refuses_to_write(name, shutil.copytree(index, Path(scratch) / "written"))
    print(name, "agrees on versions", *(version["version"] for version in versions))


def main(mode: str, path: str) -> None:
    check = json.loads(Path(path).read_text(encoding="utf-8"))
    index = Path(check["index"])
    if mode == "log":
        for name in os.environ.get("SHAPELOOM_TEST_READERS", "delta-rs,polars,duckdb-files").split(","):
            check_log(name, index, check["versions"], check["features"])
    else:
        for reader in FOLDER_READERS:
            compare(reader.__name__, reader(Read(index, None, [])), check["features"])
            print(reader.__name__, "agrees")


if __name__ == "__main__":
    main(*sys.argv[1:])
