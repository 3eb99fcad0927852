"""GDAL: `gdal vector sort` to GeoParquet, or FlatGeobuf with its packed R-tree."""

from typing import Any

from common import NEAREST, Job, Window, centre, serve, time_queries, widening
from osgeo import gdal, ogr

gdal.UseExceptions()
gdal.SetConfigOption("GDAL_NUM_THREADS", "ALL_CPUS")


def build(job: Job) -> None:
    if job.output.endswith(".fgb"):
        gdal.VectorTranslate(job.output, job.input, geometryType="POINT" if job.x else "POLYGON")
        return
    reading = []
    if job.format == "csv":
        reading = ["AUTODETECT_TYPE=YES", "KEEP_GEOM_COLUMNS=NO"]
        reading += [f"X_POSSIBLE_NAMES={job.x}", f"Y_POSSIBLE_NAMES={job.y}"] if job.x else []
    writing = ["COMPRESSION=ZSTD", "COMPRESSION_LEVEL=3", "WRITE_COVERING_BBOX=YES", "GEOMETRY_NAME=geometry"]
    writing += [f"ROW_GROUP_SIZE={job.group_rows or 65536}", "POLYGON_ORIENTATION=UNMODIFIED"]
    gdal.Run(
        "vector sort", input=job.input, output=job.output, open_option=reading, layer_creation_option=writing
    ).Finalize()


def query(job: Job) -> dict[str, Any]:
    dataset = ogr.Open(job.input)
    layer = dataset.GetLayer()

    def window(w: Window) -> list[Any]:
        layer.SetSpatialFilterRect(*w)
        return list(layer)

    def nearest(around: Window) -> list[Any]:
        point = ogr.Geometry(ogr.wkbPoint)
        point.AddPoint_2D(*centre(around))

        def within(w: Window) -> tuple[list[Any], list[float]]:
            found = sorted(((f.GetGeometryRef().Distance(point), f) for f in window(w)), key=lambda pair: pair[0])
            return [f for _, f in found[:NEAREST]], [d for d, _ in found[:NEAREST]]

        return widening(around, within)

    def geometries(features: list[Any]) -> list[bytes]:
        return [f.GetGeometryRef().ExportToIsoWkb(ogr.wkbNDR) for f in features]

    return time_queries(job, window if job.action == "window" else nearest, geometries)


serve(build=build, window=query, nearest=query)
