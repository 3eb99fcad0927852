"""Prints what GEOS makes of real and odd geometries, one a line.

The fields, between tabs: ISO WKB, big-endian EWKB with SRID 5070, WKT, the ISO WKB of that WKT,
GeoJSON, and the bounds.
"""

import csv
import gzip
import itertools
import json
import sys
from pathlib import Path

import shapely

data = Path(sys.argv[1])
csv.field_size_limit(1 << 30)
texts = sys.argv[2:]
with gzip.open(data / "large/gshhg_islands_lakes.csv.gz", "rt") as lines:
    texts += [cell for row in itertools.islice(csv.reader(lines), 0, None, 50) for cell in row if "POLYGON" in cell]
for path in sorted(data.glob("geoparquet-spec/*-wkt.csv")):
    texts += [row["geometry"] for row in csv.DictReader(path.read_text().splitlines()) if row["geometry"]]
shapes = list(shapely.from_wkt(texts))
for name in "us_counties", "earthquakes", "world_110m_uncut_antimeridian":
    features = json.loads((data / f"files/{name}.geojson").read_text())["features"]
    shapes += [shapely.geometry.shape(f["geometry"]) for f in features if f["geometry"]]

for shape in shapes:
    iso = shapely.to_wkb(shape, hex=True, flavor="iso", byte_order=1)
    extended = shapely.to_wkb(shapely.set_srid(shape, 5070), hex=True, byte_order=0, include_srid=True)
    flat = not shape.has_m and "EMPTY" not in shape.wkt
    geojson = json.dumps(shape.__geo_interface__) if flat else ""
    # GEOS prints at most 16 decimals, which does not hold every float.
    wkt = shapely.to_wkt(shape, rounding_precision=-1)
    print(
        iso,
        extended,
        wkt,
        shapely.to_wkb(shapely.from_wkt(wkt), hex=True, flavor="iso"),
        geojson,
        *shape.bounds,
        sep="\t",
    )
