"""Write systems.zip from the database of the installed PROJ.

The archive has one member for each authority and hundred codes, such as
EPSG/50, whose lines are a code, a tab and its PROJJSON.
"""

import json
import sys
import zipfile
from collections import defaultdict

from pyproj import CRS
from pyproj.database import get_database_metadata, query_crs_info

# Where and why a system is used is a third of the table, and defines nothing.
PROSE = ("scope", "area", "bbox", "usages", "remarks")


def main(path: str) -> None:
    members: dict[str, list[str]] = defaultdict(list)
    for authority in ("EPSG", "ESRI", "OGC"):
        for info in query_crs_info(auth_name=authority, allow_deprecated=True):
            if info.type.name == "VERTICAL_CRS":
                continue
            system = CRS.from_authority(authority, info.code).to_json_dict()
            kept = {k: v for k, v in system.items() if k not in PROSE}
            text = json.dumps(kept, separators=(",", ":"), ensure_ascii=False)
            members[f"{authority}/{info.code[:-2]}"].append(f"{info.code}\t{text}\n")
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = f"EPSG {get_database_metadata('EPSG.VERSION')}".encode()
        for name, lines in sorted(members.items()):
            member = zipfile.ZipInfo(name)  # undated, so that a rerun changes no byte
            archive.writestr(member, "".join(lines), zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    main(sys.argv[1])
