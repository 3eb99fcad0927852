"""PostGIS with a GiST index on a table in spatial order, reached through a Unix socket alone."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
import pyarrow.parquet as pq
from common import NEAREST, Job, Window, centre, serve, time_queries

TYPES = {"int": "int8", "float": "float8", "text": "text"}
SETTINGS = "-c listen_addresses= -c shared_buffers=2GB -c maintenance_work_mem=1GB -c work_mem=1GB -c jit=off"
# PostgreSQL refuses to run as root.
USER = "nobody" if os.geteuid() == 0 else None


def run(job: Job, program: str, *arguments: str) -> None:
    command = [str(Path(job.details["home"], "postgis", "bin", program)), *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, user=USER, cwd="/")


@contextmanager
def connect(job: Job, folder: str) -> Iterator[Any]:
    run(job, "pg_ctl", "start", "-D", folder, "-l", f"{folder}/log", "-o", f"{SETTINGS} -k '{folder}' -p 5432")
    try:
        with psycopg.connect(host=folder, port=5432, user="bench", dbname="postgres", autocommit=True) as db:
            yield db
    finally:
        run(job, "pg_ctl", "stop", "-D", folder)


def build(job: Job) -> None:
    os.mkdir(job.output, 0o700)
    if USER:
        shutil.chown(job.output, USER)
    run(job, "initdb", "-D", job.output, "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
    types = {name: TYPES[kind] for name, kind in job.columns.items()} | {"geometry": "bytea"}
    with connect(job, job.output) as db:
        db.execute("CREATE EXTENSION postgis; CREATE EXTENSION pg_prewarm")
        db.execute(f"CREATE UNLOGGED TABLE source ({', '.join(f'{name} {kind}' for name, kind in types.items())})")
        with db.cursor().copy("COPY source FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(list(types.values()))
            for batch in pq.ParquetFile(job.input).iter_batches():
                for row in zip(*(batch[name].to_pylist() for name in types), strict=True):
                    copy.write_row(row)
        db.execute(f"CREATE UNLOGGED TABLE shapes AS SELECT geometry::geometry, {job.names} FROM source ORDER BY 1")
        db.execute("DROP TABLE source; CREATE INDEX ON shapes USING gist (geometry)")
        db.execute("VACUUM ANALYZE shapes")


def query(job: Job) -> dict[str, Any]:
    with connect(job, job.input) as db:
        db.execute("SELECT pg_prewarm('shapes'), pg_prewarm('shapes_geometry_idx')")
        select = f"SELECT ST_AsBinary(geometry), {job.names} FROM shapes"

        def window(w: Window) -> Any:
            sql = f"{select} WHERE ST_Intersects(geometry, ST_MakeEnvelope(%s, %s, %s, %s))"
            return db.execute(sql, w, prepare=True, binary=True).fetchall()

        def nearest(w: Window) -> Any:
            sql = f"{select} ORDER BY geometry <-> ST_Point(%s, %s) LIMIT {NEAREST}"
            return db.execute(sql, centre(w), prepare=True, binary=True).fetchall()

        result = time_queries(job, window if job.action == "window" else nearest, lambda rows: (r[0] for r in rows))
        return result | {"bytes": db.execute("SELECT pg_total_relation_size('shapes')").fetchone()[0]}


serve(build=build, window=query, nearest=query)
