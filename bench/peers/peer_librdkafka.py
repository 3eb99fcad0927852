"""A tuned script from Kafka to Delta: librdkafka's batches, Arrow's JSON reader, a Hilbert sort, and delta-rs."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json
from common import Job, serve
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition
from deltalake import ColumnProperties, WriterProperties, write_deltalake
from peer_pyarrow import TYPES, curve_order, hilbert, narrow_box, points

POLL = 20_000
COMMIT = 500_000


def polls(job: Job) -> Iterator[list[Message]]:
    """Yield all that the topic holds now. Assigning the partitions spares the wait for a group."""
    consumer = Consumer(
        {
            "bootstrap.servers": job.details["brokers"],
            "group.id": "script",
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "max.partition.fetch.bytes": 4 << 20,
            "queued.min.messages": COMMIT,
            "queued.max.messages.kbytes": 1 << 18,
            # By default a full queue stops the fetches for a second.
            "fetch.queue.backoff.ms": 5,
            "fetch.wait.max.ms": 10,
        }
    )
    numbers = consumer.list_topics(job.input).topics[job.input].partitions
    partitions = [TopicPartition(job.input, number, OFFSET_BEGINNING) for number in numbers]
    left = sum(end - start for start, end in map(consumer.get_watermark_offsets, partitions))
    consumer.assign(partitions)
    while left:
        messages = consumer.consume(min(POLL, left), timeout=60)
        if not messages:
            raise TimeoutError(f"{left} records did not arrive")
        left -= len(messages)
        yield messages
    consumer.close()


def backlog(job: Job) -> None:
    types = TYPES | {"time": pa.timestamp("us", "UTC")}
    fields = {name: types[kind] for name, kind in job.columns.items() if name != "_key"}
    parsing = pyarrow.json.ParseOptions(explicit_schema=pa.schema(fields | {job.x: pa.float64(), job.y: pa.float64()}))
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=1 << 24)
    writing = WriterProperties(
        compression="ZSTD",
        compression_level=3,
        default_column_properties=ColumnProperties(dictionary_enabled=False),
        column_properties={name: ColumnProperties(dictionary_enabled=True) for name in ("id", "status", "_key")},
    )

    def parse(values: bytes, origin: dict[str, Any]) -> Any:
        table = pyarrow.json.read_json(pa.BufferReader(values), reading, parsing)
        wkb, box = points(table[job.x].to_numpy(), table[job.y].to_numpy())
        shapes = {"geometry": wkb, "bbox": narrow_box(box), "curve": hilbert(box[0], box[1])}
        return pa.table({name: table[name] for name in fields} | origin | shapes)

    def commit(parts: list[Future[Any]]) -> None:
        table = pa.concat_tables(part.result() for part in parts).combine_chunks()
        table = table.drop_columns("curve").take(curve_order(table["curve"].to_numpy()))
        write_deltalake(job.output, table, mode="append", writer_properties=writing)

    # Arrow, NumPy and delta-rs release the interpreter, so parsing and writing overlap the loop over messages.
    with ThreadPoolExecutor(1) as parser, ThreadPoolExecutor(1) as writer:
        parts: list[Future[Any]] = []
        commits: list[Future[None]] = []
        for messages in polls(job):
            origin = {
                "_key": pa.array(list(map(Message.key, messages)), pa.binary()),
                "_partition": np.fromiter(map(Message.partition, messages), np.int32, len(messages)),
                "_offset": np.fromiter(map(Message.offset, messages), np.int64, len(messages)),
            }
            values: Iterator[Any] = map(Message.value, messages)
            parts.append(parser.submit(parse, b"\n".join(values), origin))
            if len(parts) * POLL >= COMMIT:
                if len(commits) > 1:
                    commits[-2].result()  # so that memory does not grow with the backlog
                commits.append(writer.submit(commit, parts))
                parts = []
        if parts:
            commits.append(writer.submit(commit, parts))
        for done in commits:
            done.result()


serve(backlog=backlog)
