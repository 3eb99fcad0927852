"""Send numbered GeoJSON features with librdkafka: BROKERS TOPIC CODEC FIRST COUNT."""

import json
import random
import sys

from confluent_kafka import KafkaError, Message, Producer


def delivered(error: KafkaError | None, _: Message) -> None:
    if error is not None:
        sys.exit(str(error))


def main(brokers: str, topic: str, codec: str, first: str, count: str) -> None:
    producer = Producer({"bootstrap.servers": brokers, "compression.type": codec, "enable.idempotence": True})
    rng = random.Random(first)
    for n in range(int(first), int(first) + int(count)):
        point = {"type": "Point", "coordinates": [rng.uniform(-180, 180), rng.uniform(-90, 90)]}
        feature = {"type": "Feature", "geometry": point, "properties": {"n": n}}
        producer.produce(topic, key=str(n), value=json.dumps(feature), on_delivery=delivered)
    if producer.flush(60):
        sys.exit("some records were not delivered")


if __name__ == "__main__":
    main(*sys.argv[1:])
