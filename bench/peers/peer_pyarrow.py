"""A tuned script: Arrow's readers, GeoArrow's C kernels on every core, and a Hilbert sort in NumPy."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import geoarrow.pyarrow as ga
import numpy as np
import pandas  # noqa: F401 (pyarrow would import it on the clock)
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
from common import CORNERS, GEO, Job, serve
from numpy.typing import NDArray

TYPES = {"int": pa.int64(), "float": pa.float64(), "text": pa.string()}
BLOCK = 1 << 24


def hilbert_table() -> NDArray[np.uint32]:
    """For an orientation and a byte each of x and y, give 16 bits of the curve and the next orientation."""
    index = np.arange(1 << 18, dtype=np.uint32)
    swap, flip, key = index >> 17, index >> 16 & 1, np.zeros_like(index)
    for bit in range(7, -1, -1):
        x, y = (index >> (8 + bit) & 1) ^ flip, (index >> bit & 1) ^ flip
        x, y = np.where(swap, y, x), np.where(swap, x, y)
        key = key << 2 | (3 * x ^ y)
        swap, flip = swap ^ (1 - y), flip ^ (x & (1 - y))
    return (swap << 17 | flip << 16 | key).astype(np.uint32)


TABLE = hilbert_table()


def hilbert(lon: NDArray[np.float64], lat: NDArray[np.float64]) -> Any:
    x = ((lon + 180) * (65535 / 360)).clip(0, 65535).astype(np.uint32)
    y = ((lat + 90) * (65535 / 180)).clip(0, 65535).astype(np.uint32)
    high = TABLE[x & 0xFF00 | y >> 8]
    return high << 16 | TABLE[high & 0x30000 | (x & 0xFF) << 8 | y & 0xFF] & 0xFFFF


def read(job: Job) -> Any:
    types = {name: TYPES[kind] for name, kind in job.columns.items()}
    if job.format == "parquet":
        return pq.read_table(job.input)
    if job.format == "csv":
        return pyarrow.csv.read_csv(
            job.input,
            pyarrow.csv.ReadOptions(block_size=BLOCK),
            convert_options=pyarrow.csv.ConvertOptions(column_types=types, strings_can_be_null=True, null_values=[""]),
        )
    position = pa.list_(pa.float64())
    geometry = pa.struct({"coordinates": position if job.x else pa.list_(pa.list_(position))})
    schema = pa.schema({"properties": pa.struct(types), "geometry": geometry})
    options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    table = pyarrow.json.read_json(job.input, pyarrow.json.ReadOptions(block_size=BLOCK), options).flatten()
    return table.rename_columns([name.partition(".")[2] for name in table.column_names])


def points(x: NDArray[np.float64], y: NDArray[np.float64]) -> tuple[Any, list[Any]]:
    wkb = np.empty(len(x), [("order", "u1"), ("type", "<u4"), ("x", "<f8"), ("y", "<f8")])
    wkb["order"], wkb["type"], wkb["x"], wkb["y"] = 1, 1, x, y
    offsets = np.arange(len(x) + 1, dtype=np.int32) * wkb.itemsize
    return pa.Array.from_buffers(pa.binary(), len(x), [None, pa.py_buffer(offsets), pa.py_buffer(wkb)]), [x, y, x, y]


def geometries(job: Job, batch: Any) -> tuple[Any, list[Any]]:
    """Return a batch's WKB and the four corners of its boxes."""
    if job.format == "parquet":
        wkb = ga.wkb().wrap_array(batch["geometry"])
    elif job.format == "csv" and job.x:
        return points(batch[job.x].to_numpy(), batch[job.y].to_numpy())
    elif job.format == "csv":
        wkb = ga.as_wkb(ga.wkt().wrap_array(batch["wkt"]))
    elif job.x:
        xy = batch["coordinates"].flatten().to_numpy()
        return points(xy[0::2], xy[1::2])
    else:
        shapes, interleaved = batch["coordinates"], ga.polygon().with_coord_type(ga.CoordType.INTERLEAVED)
        rings = shapes.values
        buffers = shapes.offsets.to_numpy(), rings.offsets.to_numpy(), rings.values.values.to_numpy()
        wkb = ga.as_wkb(interleaved.from_geobuffers(None, *buffers))
    box = ga.box(wkb)
    return wkb.storage, [getattr(box, "storage", box).field(corner).to_numpy() for corner in CORNERS]


def outward(edges: NDArray[np.float64], direction: float) -> Any:
    narrow = edges.astype(np.float32)
    return np.where((narrow - edges) * direction < 0, np.nextafter(narrow, np.float32(direction)), narrow)


def narrow_box(box: list[Any]) -> Any:
    narrow = [outward(edges, way) for edges, way in zip(box, (-1e30, -1e30, 1e30, 1e30), strict=True)]
    return pa.StructArray.from_arrays(narrow, CORNERS)


def curve_order(keys: NDArray[np.uint32]) -> Any:
    """Sort the key and the position as one integer, which is quicker than argsort."""
    order = keys.astype(np.uint64) << np.uint64(32) | np.arange(len(keys), dtype=np.uint64)
    order.sort()
    return order.astype(np.uint32)


def build(job: Job) -> None:
    def prepare(batch: Any) -> tuple[Any, Any]:
        wkb, box = geometries(job, batch)
        columns = {name: batch[name] for name in job.columns}
        columns |= {"geometry": wkb, "bbox": narrow_box(box)}
        return pa.record_batch(columns), hilbert((box[0] + box[2]) / 2, (box[1] + box[3]) / 2)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        batches, keys = zip(*pool.map(prepare, read(job).to_batches()), strict=True)
        table = pa.Table.from_batches(batches).combine_chunks().replace_schema_metadata({"geo": GEO})
        rows, step = curve_order(np.concatenate(keys)), job.group_rows or 1 << 17
        with pq.ParquetWriter(
            job.output,
            table.schema,
            compression="zstd",
            compression_level=3,
            use_dictionary=[name for name, kind in job.columns.items() if kind == "text"],
            use_byte_stream_split=[f"bbox.{corner}" for corner in CORNERS],
            write_statistics=[f"bbox.{corner}" for corner in CORNERS],
        ) as writer:
            for group in pool.map(lambda start: table.take(rows[start : start + step]), range(0, len(rows), step)):
                writer.write_table(group)


if __name__ == "__main__":
    serve(build=build)
