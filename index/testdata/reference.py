"""Prints real shapes of every type, and what GEOS and PROJ answer about them.

Usage: reference.py DATA_FOLDER
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas
import pyproj
import shapely
from numpy.typing import NDArray

SPHERE = pyproj.Geod(a=6371008.8, b=6371008.8)
NEAREST = 8
Shapes = NDArray[np.object_]
Corners = NDArray[np.float64]
random = np.random.default_rng(1)


def every_type(counties: Shapes) -> list[shapely.Geometry | None]:
    """Return the counties, some of them as lines, points or collections."""
    shapes: list[shapely.Geometry | None] = [None, shapely.Polygon(), shapely.Point()]
    for i, county in enumerate(counties):
        if county is None or county.is_empty:
            continue
        corners = shapely.get_coordinates(county)
        mixed = [county, shapely.Point(corners[0] * 1.01)]
        shapes.append(
            [
                county,
                county.boundary,
                shapely.MultiPoint(corners[::3]),
                shapely.GeometryCollection(mixed),
                shapely.Point(corners[0]),
                county,
            ][i % 6]
        )
    return shapes


def some_corner(shapes: Shapes) -> Corners:
    while True:
        corners = shapely.get_coordinates(shapes[random.integers(len(shapes))])
        if len(corners):
            return np.array(corners[random.integers(len(corners))])


def matches(shapes: Shapes, *regions: shapely.Geometry) -> list[int]:
    hits = np.any([shapely.intersects(shapes, r) for r in regions], axis=0)
    return [int(i) for i in np.flatnonzero(hits)]


def windows(shapes: Shapes, unit: float, globe: bool) -> list[dict[str, Any]]:
    """Return windows that have a corner on a shape's, so that many just touch."""
    cases = []
    for _ in range(200):
        corner = some_corner(shapes)
        other = corner + random.uniform(-1, 1, 2) * unit * 10 ** random.uniform(-3, 1.5)
        if globe:
            other[0] = np.clip(other[0], -180, 180)
        box = [*np.minimum(corner, other), *np.maximum(corner, other)]
        region = shapely.envelope(shapely.MultiPoint([corner, other]))
        cases.append({"window": box, "rows": matches(shapes, region)})
    for _ in range(20 if globe else 0):
        west, east, south = random.uniform((100, -179, -60), (179, -100, 50))
        halves = shapely.box([west, -180], south, [180, east], south + 30)
        box = [west, south, east, south + 30]
        cases.append({"window": box, "rows": matches(shapes, *halves)})
    return cases


def geometries(shapes: Shapes, unit: float) -> list[dict[str, Any]]:
    """Return queries by the shapes themselves, and by rings round them."""
    cases = []
    valid = shapes[shapely.is_valid(shapes) & ~shapely.is_empty(shapes)]
    for i, shape in enumerate(random.choice(valid, 250)):
        ring = shape.centroid.buffer(4 * unit) - shape.centroid.buffer(2 * unit)
        usual = abs(shape.centroid.x) < 170 or unit > 1
        region = ring if i % 5 == 0 and usual else shape
        cases.append({"intersects": region.wkb_hex, "rows": matches(shapes, region)})
    return cases


def paths(shape: shapely.Geometry | None, step: float) -> Iterator[Corners]:
    """Yield each point, line and ring, in steps of at most that many degrees."""
    if shape is None or shape.is_empty:
        return
    if hasattr(shape, "geoms") or shape.geom_type == "Polygon":
        parts = shape.geoms if hasattr(shape, "geoms") else shapely.get_rings(shape)
        for part in parts:
            yield from paths(part, step)
        return
    xs, ys = shapely.get_coordinates(shape).T
    along = np.append(0, np.cumsum(np.hypot(np.diff(xs), np.diff(ys))))
    stops = np.union1d(along, np.arange(0, along[-1], step))
    yield np.column_stack([np.interp(stops, along, xs), np.interp(stops, along, ys)])


def metres(shape: shapely.Geometry, x: float, y: float) -> float:
    """Measure in the azimuthal equidistant projection about x, y."""
    if shapely.intersects(shape, shapely.Point(x, y)):
        return 0
    flat = []
    for path in paths(shape, 0.01):
        corners = np.vstack([path, path[-1]])
        xs, ys = np.full(len(corners), x), np.full(len(corners), y)
        azimuth, _, distance = SPHERE.inv(xs, ys, *corners.T)
        east, north = np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))
        flat.append(shapely.linestrings(distance * east, distance * north))
    return float(shapely.distance(flat, shapely.Point(0, 0)).min())


def nearest_on_globe(shapes: Shapes) -> list[dict[str, Any]]:
    coarse = [(i, path) for i, shape in enumerate(shapes) for path in paths(shape, 0.5)]
    corners = np.vstack([path for _, path in coarse])
    owners = np.concatenate([np.full(len(path), i) for i, path in coarse])
    lon, lat = np.radians(corners.T)
    points = [(0, 90), (77, -90), (180, 52), (-179.9, -17), (179.5, 66), (-100, 88)]
    points += [tuple(some_corner(shapes) * 0.995) for _ in range(24)]
    cases = []
    for x, y in points:
        # The corners pick out the few shapes that are worth measuring.
        cosine = np.sin(lat) * np.sin(np.radians(y))
        cosine += np.cos(lat) * np.cos(np.radians(y)) * np.cos(lon - np.radians(x))
        rough = np.full(len(shapes), np.inf)
        np.minimum.at(rough, owners, np.arccos(np.minimum(cosine, 1)) * SPHERE.a)
        near = rough <= np.sort(rough)[NEAREST] + 50_000
        near |= shapely.intersects(shapes, shapely.Point(x, y))
        distances = sorted(metres(shape, x, y) for shape in shapes[near])
        cases.append({"nearest": [x, y], "distances": distances[:NEAREST]})
    return cases


def nearest_on_plane(shapes: Shapes) -> list[dict[str, Any]]:
    cases = []
    for _ in range(50):
        point = some_corner(shapes) * random.uniform(0.9, 1.1)
        distances = np.sort(shapely.distance(shapes, shapely.Point(point)))
        cases.append({"nearest": list(point), "distances": list(distances[:NEAREST])})
    return cases


def describe(crs: str, shapes: Shapes, cases: list[dict[str, Any]]) -> dict[str, Any]:
    wkb = shapely.to_wkb(shapes, hex=True, flavor="iso")
    return {"crs": crs, "shapes": [w or "" for w in wkb], "cases": cases}


def main(data: Path) -> None:
    def read(name: str) -> Shapes:
        return np.array(geopandas.read_file(data / "files" / name).geometry)

    islands = pandas.read_csv(data / "large/gshhg_islands_lakes.csv.gz", nrows=3000)
    world = np.concatenate(
        [
            np.array(every_type(read("us_counties.geojson"))),
            read("earthquakes.geojson"),
            read("natural-earth_countries.fgb"),
            read("world_110m_uncut_antimeridian.geojson"),
            shapely.from_wkt(islands.wkt),
        ]
    )
    flat = np.array(every_type(read("us_counties_5070.shp")))
    on_globe = windows(world, 1, True) + geometries(world, 1) + nearest_on_globe(world)
    on_plane = windows(flat, 1e5, False) + geometries(flat, 1e5)
    on_plane += nearest_on_plane(flat)
    assert set(shapely.get_type_id(world)) == {-1, 0, 1, 3, 4, 5, 6, 7}
    assert not shapely.is_valid(world[3:]).all()
    sets = [describe("OGC:CRS84", world, on_globe), describe("EPSG:5070", flat, on_plane)]
    json.dump(sets, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
