"""SedonaDB."""

from typing import Any

import pyarrow as pa
import sedonadb
from common import NEAREST, SQL_TYPES, Job, Window, box_filter, centre, literal, serve, time_queries, widening

db = sedonadb.connect()


def read_csv(job: Job) -> Any:
    """Declare the types, which SedonaDB would guess from the first rows alone."""
    types = {name: SQL_TYPES[kind] for name, kind in job.columns.items()}
    types |= {job.x: "DOUBLE", job.y: "DOUBLE", "wkt": "STRING"}
    with open(job.input) as file:
        columns = ", ".join(f"{name} {types[name]}" for name in file.readline().strip().split(","))
    where = f"LOCATION {literal(job.input)} OPTIONS ('format.has_header' 'true')"
    db.sql(f"CREATE EXTERNAL TABLE lines ({columns}) STORED AS CSV {where}").execute()
    return db.view("lines")


def build(job: Job) -> None:
    prefix = ""
    if job.format == "parquet":
        frame, geometry = db.read_parquet(job.input), "geometry"
    elif job.format == "csv":
        frame = read_csv(job)
        geometry = f"ST_SetSRID(ST_Point({job.x}, {job.y}), 4326)" if job.x else "ST_GeomFromWKT(wkt, 4326)"
    elif job.x:
        frame, prefix = db.read.json(job.input), "properties."
        geometry = "ST_SetSRID(ST_Point(geometry.coordinates[1], geometry.coordinates[2]), 4326)"
    else:
        frame, geometry = db.read_pyogrio(job.input), "wkb_geometry"
    frame.to_view("source")
    values = ", ".join(f"CAST({prefix}{name} AS {SQL_TYPES[kind]}) AS {name}" for name, kind in job.columns.items())
    rows = db.sql(f"SELECT * FROM (SELECT {values}, {geometry} AS geometry FROM source) ORDER BY sd_order(geometry)")
    rows.to_parquet(
        job.output, geoparquet_version="1.1", compression="zstd(3)", max_row_group_size=job.group_rows or 1 << 17
    )


def query(job: Job) -> dict[str, Any]:
    db.read_parquet(job.input).to_view("shapes")
    select = f"SELECT geometry, {job.names}"

    def meets(w: Window) -> str:
        x1, y1, x2, y2 = w
        ring = f"{x1!r} {y1!r}, {x2!r} {y1!r}, {x2!r} {y2!r}, {x1!r} {y2!r}, {x1!r} {y1!r}"
        return f"{box_filter(w)} AND ST_Intersects(geometry, ST_GeomFromWKT('POLYGON (({ring}))', 4326))"

    def window(w: Window) -> Any:
        return db.sql(f"{select} FROM shapes WHERE {meets(w)}").to_arrow_table()

    def nearest(around: Window) -> Any:
        def within(w: Window) -> tuple[Any, list[float]]:
            rows = db.sql(f"""
                {select}, ST_Distance(geometry, ST_SetSRID(ST_Point{centre(around)}, 4326)) AS d
                FROM shapes WHERE {meets(w)} ORDER BY d LIMIT {NEAREST}""").to_arrow_table()
            return rows, rows["d"].to_pylist()

        return widening(around, within)

    def geometries(rows: Any) -> list[bytes]:
        chunks = (c.storage if isinstance(c, pa.ExtensionArray) else c for c in rows["geometry"].chunks)
        return [wkb for chunk in chunks for wkb in chunk.to_pylist()]

    return time_queries(job, window if job.action == "window" else nearest, geometries)


serve(build=build, window=query, nearest=query)
