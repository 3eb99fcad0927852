package crs

import (
	"strconv"

	"github.com/shapeloom/shapeloom/schemas"
)

// FromSRID returns the system that an SRID stands for. PostGIS writes 0, and once
// wrote -1, for none.
func FromSRID(srid int) schemas.CRS {
	switch {
	case srid <= 0:
		return schemas.Undeclared
	case srid == 4326:
		return schemas.LonLat
	default:
		return schemas.CRS("EPSG:" + strconv.Itoa(srid))
	}
}
