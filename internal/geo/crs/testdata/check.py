"""Print the name that pyproj gives each line of PROJJSON, and whether it is in degrees."""

import sys
from pathlib import Path

from pyproj import CRS

for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines():
    code, _, text = line.partition("\t")
    system = CRS.from_json(text)
    degrees = system.axis_info[0].unit_name.startswith("degree")
    print(code, system == CRS(code), degrees)
