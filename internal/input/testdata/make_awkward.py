"""Write Parquet files and GDAL layers with awkward but legal contents into a folder."""

import json
import sys
from pathlib import Path

import geopandas
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import shapely

ALBERS = pyproj.CRS("EPSG:5070")
CUSTOM = pyproj.CRS("+proj=aea +lat_1=29.5 +lat_2=45.5 +lat_0=23 +lon_0=-95 +datum=NAD83")


def write_geo(path: Path, shapes: list[str | None], **described: object) -> None:
    column = {"encoding": "WKB", "geometry_types": [], **described}
    geo = {"version": "1.0.0", "primary_column": "g", "columns": {"g": column}}
    table = pa.table({"g": shapely.to_wkb(shapely.from_wkt(shapes))})
    table = table.replace_schema_metadata({"geo": json.dumps(geo)})
    pq.write_table(table, path, row_group_size=2)


def write_systems(folder: Path) -> None:
    for name, crs in {
        "wkt1": ALBERS.to_wkt("WKT1_GDAL"),
        "wkt2": ALBERS.to_wkt("WKT2_2019", pretty=True),
        "projjson": ALBERS.to_json(),
        "esri": ALBERS.to_wkt("WKT1_ESRI"),
        "custom": CUSTOM.to_wkt(),
    }.items():
        write_geo(folder / f"{name}.parquet", ["POINT (1 2)"], crs=crs)


def write_spherical(folder: Path) -> None:
    points = ["POINT (1 2)", None, "MULTIPOINT (1 2, 3 4)", "LINESTRING EMPTY"]
    write_geo(folder / "points.parquet", points, edges="spherical")
    line = "GEOMETRYCOLLECTION (POINT (1 2), LINESTRING (0 0, 90 45))"
    write_geo(folder / "late_line.parquet", [*points, line], edges="spherical")


def write_structs(folder: Path) -> None:
    xy = {"y": 2.5, "x": 1}
    tables: dict[str, dict[str, list[object]]] = {
        "usual": {"geometry": [xy, None], "n": [1, 2]},
        "bare": {"spot": [xy]},
        "degrees": {"fix": [{"lat": 2.5, "lon": 1.0, "hdop": 3}]},
        "two": {"from": [{"lat": 2, "lon": 1}], "to": [{"lat": 4, "lon": 3}]},
        "deep": {"a": [{"b": {"east": 1, "north": 2.5}, "c": [7]}]},
        "lists": {"geometry": [[{"x": 1.0, "y": 2.0}]]},
    }
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")


def write_encoded(folder: Path) -> None:
    for encoding, text in {"cp1251": "Москва", "cp932": "東京①"}.items():
        frame = geopandas.GeoDataFrame({text[:2]: [text]}, geometry=[shapely.Point(1, 2)], crs="EPSG:5070")
        frame.to_file(folder / f"{encoding}.shp", encoding=encoding)
        (folder / f"{encoding}.cpg").unlink()


if __name__ == "__main__":
    for write in (write_systems, write_spherical, write_structs, write_encoded):
        write(Path(sys.argv[1]))
