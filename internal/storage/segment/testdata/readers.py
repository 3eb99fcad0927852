"""Checks that outside readers find the rows of FOLDER/want.json in FOLDER/index."""

import json
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import deltalake
import duckdb
import geopandas
import jsonschema
import polars
import pyarrow
import pyarrow.parquet
import pyproj
import referencing
import shapely

Row = dict[str, str]
WINDOW = (-5.0, -3.0, 4.0, 6.0)


def spell(value: bytes | str | float) -> str:
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, str):
        return value.encode().hex()
    if isinstance(value, float):
        value = struct.unpack("<q", struct.pack("<d", value))[0]
    return str(int(value))


def rows_of(table: pyarrow.Table) -> list[Row]:
    rows: list[Row] = [{} for _ in range(len(table))]
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pyarrow.types.is_timestamp(column.type):
            assert column.type.tz is not None, name
            column = column.cast(pyarrow.timestamp("us", "UTC")).cast("int64")
        elif pyarrow.types.is_date(column.type):
            column = column.cast("int32")
        for row, value in zip(rows, column.to_pylist(), strict=True):
            if value is not None and not name.endswith("bbox"):
                row[name] = spell(value)
    return rows


def origin(row: Row) -> tuple[int, int]:
    return int(row["_offset"]), int(row["_row"])


def check(got: list[Row], want: list[Row], columns: set[str] | None = None) -> None:
    for a, b in zip(sorted(got, key=origin), want, strict=True):
        for name in columns or a.keys() | b.keys():
            assert a.get(name) == b.get(name), (name, a, b)


def in_window(row: Row) -> bool:
    shape = shapely.from_wkb(row.get("geometry"))
    return bool(shapely.intersects(shapely.envelope(shape), shapely.box(*WINDOW)))


def check_metadata(index: Path, schema_path: Path) -> None:
    schema = json.loads(schema_path.read_text())
    # PROJJSON's own schema is not at hand, so PROJ judges that part below.
    anything = referencing.Resource.opaque({"type": "object"})
    projjson = "https://proj.org/schemas/v0.7/projjson.schema.json"
    registry = referencing.Registry().with_resource(projjson, anything)
    validator = jsonschema.Draft7Validator(schema, registry=registry)
    systems = {"d.parquet": "EPSG:5070", "_lonlat/d": "OGC:CRS84", "_planar/d": None}
    for name, code in systems.items():
        geo = pyarrow.parquet.read_metadata(index / name).metadata[b"geo"]
        validator.validate(json.loads(geo))
        crs = geopandas.read_parquet(index / name).crs
        assert crs == (code and pyproj.CRS(code)), (name, crs)


def read_geopandas(index: Path, bbox: tuple[float, ...] | None) -> list[Row]:
    frame = geopandas.read_parquet(index, bbox=bbox)
    return rows_of(pyarrow.Table.from_pandas(frame.to_wkb(), preserve_index=False))


def read_gdal(index: Path, *options: str) -> list[Row]:
    copy = index.parent / f"gdal{len(options)}.parquet"
    command = ["ogr2ogr", str(copy), f"PARQUET:{index}", *options]
    subprocess.run([*command, "-lco", "TIMESTAMP_WITH_OFFSET=NO"], check=True)
    return rows_of(pyarrow.parquet.read_table(copy, arrow_extensions_enabled=False))


def main(folder: Path, schema: Path) -> None:
    index, files = folder / "index", f"{folder}/index/*.parquet"
    want: list[Row] = json.loads((folder / "want.json").read_text())
    near = [row for row in want if in_window(row)]
    assert 0 < len(near) < len(want)
    x1, y1, x2, y2 = WINDOW
    where = f"bbox.xmax >= {x1} and bbox.ymax >= {y1} and bbox.xmin <= {x2} and bbox.ymin <= {y2}"
    check_metadata(index, schema)

    table = pyarrow.parquet.read_table(index, page_checksum_verification=True)
    check(rows_of(table), want)
    for row in table.select(["geometry", "bbox"]).to_pylist():
        shape = shapely.from_wkb(row["geometry"])
        if shape is None or shape.is_empty:
            assert row["bbox"] is None
        else:
            edges = zip(row["bbox"].values(), shape.bounds, (-1, -1, 1, 1), strict=True)
            assert all(0 <= (a - b) * outward < 1e-4 for a, b, outward in edges), row
    print("pyarrow")

    scan = polars.scan_parquet(files)
    check(rows_of(scan.collect().to_arrow()), want)
    check(rows_of(scan.sql(f"select * from self where {where}").collect().to_arrow()), near)
    print("polars")

    duckdb.execute("set enable_geoparquet_conversion = false")
    for clause, rows in (("true", want), (where, near)):
        result = duckdb.read_parquet(files).filter(clause)
        check(rows_of(result.to_arrow_table()), rows)
    print("duckdb")

    # pandas turns integers into floats where a column has nulls.
    exact = set(table.column_names) - {"wide", "few"}
    check(read_geopandas(index, None), want, exact)
    check(read_geopandas(index, WINDOW), near, exact)
    print("geopandas")

    # GDAL keeps times to the millisecond, and tests a window against the shape itself.
    exact = set(table.column_names) - {"seen"}
    check(read_gdal(index), want, exact)
    box = shapely.box(*WINDOW)
    hit = [row for row in near if shapely.from_wkb(row["geometry"]).intersects(box)]
    check(read_gdal(index, "-spat", *map(str, WINDOW)), hit, exact)
    print("gdal")

    # Unlike its other calls, delta-rs's queries read through its own Parquet decoder.
    shutil.copytree(index, folder / "delta", ignore=shutil.ignore_patterns("_*"))
    deltalake.convert_to_deltalake(folder / "delta")
    engine = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(folder / "delta"))
    for clause, rows in (("true", want), (where, near)):
        found = engine.execute(f"select * from t where {clause}").read_all()
        check(rows_of(pyarrow.table(found)), rows)
    print("delta-rs")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
