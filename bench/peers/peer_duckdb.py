"""DuckDB with its spatial extension. It also sums up every tool's output, for comparison."""

import json
from pathlib import Path
from typing import Any

import duckdb
import duckdb_extension_spatial
from common import GEO, NEAREST, SQL_TYPES, Job, Window, box_filter, centre, literal, serve, time_queries, widening

WORLD = "{min_x: -180, min_y: -90, max_x: 180, max_y: 90}::BOX_2D"

db = duckdb.connect(config={"autoinstall_known_extensions": False})
# Installed, not just loaded, so that geoparquet-io finds it too.
db.install_extension(str(next(Path(duckdb_extension_spatial.__file__).parent.rglob("spatial.duckdb_extension"))))
db.load_extension("spatial")
db.execute("SET enable_progress_bar = false; SET enable_geoparquet_conversion = false")


def source(job: Job) -> str:
    """Return a query of the input's attributes, and its geometry as g."""
    path = literal(job.input)
    types = {name: SQL_TYPES[kind] for name, kind in job.columns.items()}
    if job.format == "parquet":
        return f"SELECT {job.names}, ST_GeomFromWKB(geometry) AS g FROM read_parquet({path})"
    if job.format == "csv":
        types |= {job.x: "DOUBLE", job.y: "DOUBLE"} if job.x else {"wkt": "STRING"}
        geometry = f"ST_Point({job.x}, {job.y})" if job.x else "ST_GeomFromText(wkt)"
        return f"SELECT {job.names}, {geometry} AS g FROM read_csv({path}, header = true, types = {types})"
    columns = {
        "properties": f"STRUCT({', '.join(f'{name} {kind}' for name, kind in types.items())})",
        "geometry": "STRUCT(coordinates DOUBLE[])" if job.x else "JSON",
    }
    geometry = "ST_Point(geometry.coordinates[1], geometry.coordinates[2])" if job.x else "ST_GeomFromGeoJSON(geometry)"
    return f"SELECT properties.*, {geometry} AS g FROM read_ndjson({path}, columns = {columns})"


def build(job: Job) -> None:
    box = "{xmin: e.min_x, ymin: e.min_y, xmax: e.max_x, ymax: e.max_y}"
    floats = "STRUCT(min_x FLOAT, min_y FLOAT, max_x FLOAT, max_y FLOAT)"
    db.execute(f"""
        COPY (
            SELECT {job.names}, ST_AsWKB(g)::BLOB AS geometry, {box} AS bbox
            FROM (SELECT *, ST_Extent_Approx(g)::{floats} AS e FROM ({source(job)}))
            ORDER BY ST_Hilbert(e.min_x, e.min_y, {WORLD})
        ) TO {literal(job.output)} (
            FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 3, ROW_GROUP_SIZE {job.group_rows or 122880},
            KV_METADATA {{geo: {literal(GEO)}}}
        )""")


def digest(job: Job, rows: str) -> dict[str, Any]:
    """Sum a hash of every row's geometry and values, in any order."""
    values = ", ".join(f"{name}::{SQL_TYPES[kind]}" for name, kind in job.columns.items())
    count, total = db.execute(f"SELECT count(*), sum(hash(geometry, {values})) FROM ({rows})").fetchall()[0]
    return {"answer": f"{count} {total}"}


def digest_input(job: Job) -> dict[str, Any]:
    return digest(job, f"SELECT *, ST_AsWKB(g)::BLOB AS geometry FROM ({source(job)})")


def files(job: Job) -> str:
    return "[" + ", ".join(map(literal, job.details["files"])) + "]"


def digest_output(job: Job) -> dict[str, Any]:
    metadata = db.execute(f"SELECT value FROM parquet_kv_metadata({files(job)}) WHERE key = 'geo'").fetchall()
    described = [json.loads(geo) for (geo,) in metadata]
    covered = [geo for geo in described if "covering" in geo["columns"][geo["primary_column"]]]
    if len(covered) != len(job.details["files"]):
        raise ValueError("the output is not GeoParquet with a covering")
    return digest_files(job, covered[0]["primary_column"])


def digest_files(job: Job, geometry: str = "geometry") -> dict[str, Any]:
    # GDAL reads an empty CSV field as empty text, and the others as null.
    values = ", ".join(f"nullif({name}::STRING, '') AS {name}" for name in job.columns)
    return digest(job, f"SELECT {geometry}::BLOB AS geometry, {values} FROM read_parquet({files(job)})")


def query(job: Job) -> dict[str, Any]:
    db.execute("SET parquet_metadata_cache = true")
    table = f"read_parquet({literal(job.input)})"

    def window(w: Window) -> list[tuple[Any, ...]]:
        exact = f"ST_Intersects(ST_GeomFromWKB(geometry), ST_MakeEnvelope{w})"
        return db.execute(f"SELECT geometry, {job.names} FROM {table} WHERE {box_filter(w)} AND {exact}").fetchall()

    def nearest(around: Window) -> list[tuple[Any, ...]]:
        def within(w: Window) -> tuple[list[tuple[Any, ...]], list[float]]:
            rows = db.execute(f"""
                SELECT geometry, {job.names}, ST_Distance(ST_GeomFromWKB(geometry), ST_Point{centre(around)}) AS d
                FROM {table} WHERE {box_filter(w)} ORDER BY d LIMIT {NEAREST}""").fetchall()
            return rows, [row[-1] for row in rows]

        return widening(around, within)

    return time_queries(job, window if job.action == "window" else nearest, lambda rows: (row[0] for row in rows))


serve(
    build=build,
    window=query,
    nearest=query,
    digest_input=digest_input,
    digest_output=digest_output,
    digest_files=digest_files,
)
