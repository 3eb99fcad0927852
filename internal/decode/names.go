package decode

// The usual names of the fields that hold a shape, in lower case, likeliest first.
var (
	geometryNames = []string{
		"geometry", "geom", "wkt", "the_geom", "wkb_geometry", "wkb", "geometry_wkt", "geom_wkt", "wkt_geom",
		"geojson", "geog", "geography", "shape",
	}
	xNames = []string{"longitude", "lon", "lng", "long", "decimallongitude", "longitude_deg", "x"}
	yNames = []string{"latitude", "lat", "decimallatitude", "latitude_deg", "y"}
	// An altitude or an elevation is an attribute unless the user says otherwise: it is often missing.
	zNames = []string{"z"}
	// An object with such a name may hold a bare x and y, and being null it is a null geometry.
	placeNames = []string{"location", "position", "loc", "pos", "point", "coordinates", "coords", "coord", "latlng", "geo", "gps"}
)
