"""usage: delta_rs.py checkpoint INDEX | foreign FOLDER"""

import sys

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake


def main(mode: str, folder: str) -> None:
    if mode == "foreign":
        for name in ["plain", "checkpointed", "checkpointed"]:
            write_deltalake(f"{folder}/{name}", pa.table({"n": [1]}), mode="append")
        folder += "/checkpointed"
    DeltaTable(folder).create_checkpoint()


if __name__ == "__main__":
    main(*sys.argv[1:])
