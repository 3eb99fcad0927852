"""Spark Structured Streaming with Sedona: a topic's backlog to sorted GeoParquet."""

import os
import shutil
import time
from typing import Any

from common import CORNERS, SQL_TYPES, Job, serve
from pyspark.sql import SparkSession

spark = (
    SparkSession.builder.config("spark.sql.extensions", "org.apache.sedona.sql.SedonaSqlExtensions")
    .config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
    .config("spark.kryo.registrator", "org.apache.sedona.core.serde.SedonaKryoRegistrator")
    .config("spark.sql.shuffle.partitions", os.cpu_count())
    .config("spark.hadoop.parquet.compression.codec.zstd.level", 3)
    .config("spark.log.level", "ERROR")
    .getOrCreate()
)


def write(job: Job, records: Any, folder: str) -> None:
    properties = ", ".join(f"{name}: {SQL_TYPES[kind]}" for name, kind in job.columns.items())
    shape, geometry = "STRING", "ST_GeomFromGeoJSON(f.geometry)"
    if job.x:  # Spark's own reader spares points a second parse
        shape = "STRUCT<coordinates: ARRAY<DOUBLE>>"
        geometry = "ST_Point(f.geometry.coordinates[0], f.geometry.coordinates[1])"
    box = ", ".join(f"'{corner}', ST_{corner}(geometry)" for corner in CORNERS)
    rows = (
        records.selectExpr(f"from_json(STRING(value), 'properties STRUCT<{properties}>, geometry {shape}') AS f")
        .selectExpr("f.properties.*", f"{geometry} AS geometry")
        .selectExpr("*", f"named_struct({box}) AS bbox")
        .selectExpr("*", "ST_GeoHash(ST_Point(bbox.xmin, bbox.ymin), 7) AS key")
    )
    # Sorting within partitions spares Spark a shuffle, and a second pass to sample ranges.
    writer = rows.sortWithinPartitions("key").drop("key").write.format("geoparquet").mode("append")
    writer.option("compression", "zstd").option("geoparquet.covering.geometry", "bbox").save(folder)


def backlog(job: Job) -> dict[str, Any]:
    options = {
        "kafka.bootstrap.servers": job.details["brokers"],
        "kafka.max.poll.records": "20000",
        "subscribe": job.input,
        "startingOffsets": "earliest",
    }
    # A few records first, off the clock, load Spark's classes and compile the query.
    write(job, spark.read.format("kafka").options(**options).load().limit(5000), job.output)
    shutil.rmtree(job.output)
    start = time.perf_counter()
    stream = spark.readStream.format("kafka").options(**options).load().writeStream
    stream = stream.foreachBatch(lambda records, _: write(job, records, job.output)).trigger(availableNow=True)
    stream.option("checkpointLocation", job.output + "/_checkpoint").start().awaitTermination()
    return {"seconds": time.perf_counter() - start}


serve(backlog=backlog)
