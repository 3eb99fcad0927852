"""Check indexes against the files they were built from, with other people's readers.

The arguments are pairs of a file and its index. It prints one line for each difference.
"""

import csv
import json
import sys
from collections import Counter
from pathlib import Path

import geopandas
import pandas as pd
import shapely
from pyproj import CRS

OURS = {"bbox", "_extra", "_key", "_partition", "_offset", "_timestamp", "_row"}


def read_csv(path: Path) -> geopandas.GeoDataFrame:
    csv.field_size_limit(1 << 30)
    with path.open(encoding="utf-8", newline="") as text:
        frame = pd.DataFrame(csv.DictReader(text), dtype=object)
    if "longitude" in frame:
        x, y = (frame.pop(name).map(float) for name in ("longitude", "latitude"))
        shapes = shapely.points(x, y)
    else:
        wkt = frame.pop("WKT" if "WKT" in frame else "geometry")
        shapes = shapely.from_wkt([cell or None for cell in wkt])
    if "col" in frame:
        frame["col"] = frame["col"].map(int)
    return geopandas.GeoDataFrame(frame, geometry=shapes, crs="OGC:CRS84")


def read_geojson(path: Path) -> geopandas.GeoDataFrame:
    text = path.read_text(encoding="utf-8")
    if text.startswith("\x1e"):
        features = [json.loads(part) for part in text.split("\x1e")[1:]]
    else:
        features = json.loads(text)["features"]
    rows = [f["properties"] | ({"id": f["id"]} if "id" in f else {}) for f in features]
    shapes = [shapely.geometry.shape(f["geometry"]) if f["geometry"] else None for f in features]
    frame = pd.DataFrame(rows, dtype=object)
    return geopandas.GeoDataFrame(frame, geometry=shapes, crs="OGC:CRS84")


def read_source(path: Path) -> geopandas.GeoDataFrame:
    if path.suffix == ".csv":
        return read_csv(path)
    if path.suffix.startswith(".geojson"):
        return read_geojson(path)
    if path.suffix == ".parquet":
        return geopandas.read_parquet(path)
    if path.suffix == ".gpkg":
        return geopandas.read_file(path, fid_as_index=True).reset_index()
    return geopandas.read_file(path)


def columns(frame: geopandas.GeoDataFrame) -> list[str]:
    """A column that never has a value is in the log, but in no segment."""
    skipped = OURS | {frame.geometry.name}
    return [c for c in frame if c not in skipped and frame[c].notna().any()]


def rows(frame: geopandas.GeoDataFrame) -> Counter[tuple[object, ...]]:
    cells = [[None if pd.isna(v) else v for v in frame[c]] for c in columns(frame)]
    return Counter(zip(frame.geometry.to_wkb(flavor="iso"), *cells, strict=True))


def same_crs(a: CRS | None, b: CRS | None) -> bool:
    return a is not None and bool(a.equals(b, ignore_axis_order=True))


def compare(path: Path, index: Path) -> list[str]:
    want, got = read_source(path), geopandas.read_parquet(index)
    problems = []
    if columns(got) != columns(want):
        problems.append(f"columns {columns(got)}, want {columns(want)}")
    elif rows(got) != rows(want):
        missing = list(rows(want) - rows(got))
        problems.append(f"{len(got)} rows of {len(want)}, without {missing[:1]!s:.300}")
    if not same_crs(got.crs, want.crs):
        problems.append(f"GeoPandas reads the CRS {got.crs!s:.80}")
    by_gdal = json.loads(index.with_name("ogrinfo.json").read_text(encoding="utf-8"))
    wkt = by_gdal["layers"][0]["geometryFields"][0]["coordinateSystem"]["wkt"]
    if not same_crs(CRS(wkt), want.crs):
        problems.append(f"GDAL reads the CRS {wkt:.80}")
    return problems


if __name__ == "__main__":
    for name, built in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        for problem in compare(Path(name), Path(built)):
            print(f"{Path(name).name}: {problem}")
