"""Decodes frames with libzstd, through Arrow, and prints how many matched their sources."""

import sys
from pathlib import Path

import pyarrow

count = 0
with Path(sys.argv[1]).open("rb") as pairs:
    while length := pairs.read(4):
        source = pairs.read(int.from_bytes(length, "little"))
        frame = pairs.read(int.from_bytes(pairs.read(4), "little"))
        count += pyarrow.decompress(frame, len(source), "zstd", asbytes=True) == source
print(count)
