package cells

// gridShape returns the columns and rows of at least n cells, as square as
// they can be over extent.
func gridShape(extent rect, n int) (columns, rows int) {
	columns, rows = 1, 1
	for columns*rows < n {
		if extent.half(xAxis)/float64(columns) > extent.half(yAxis)/float64(rows) {
			columns++
		} else {
			rows++
		}
	}
	return columns, rows
}

// grid cuts the points' extent into equal cells, row by row.
func grid(bounds rect, points []point, n int) []rect {
	extent := extentOf(points)
	columns, rows := gridShape(extent, n)
	var tiles []rect
	for _, row := range equalStrips(bounds, extent, yAxis, rows) {
		tiles = append(tiles, equalStrips(row, extent, xAxis, columns)...)
	}
	return tiles
}

// equalStrips cuts bounds where extent falls into n equal parts along axis.
func equalStrips(bounds, extent rect, axis, n int) []rect {
	var strips []rect
	last := extent.lo[axis]
	for i := 1; i < n; i++ {
		step := extent.half(axis) / float64(n) * float64(i)
		if at := extent.lo[axis] + step + step; last < at && at <= extent.hi[axis] {
			var strip rect
			strip, bounds = bounds.cut(axis, at)
			strips, last = append(strips, strip), at
		}
	}
	return append(strips, bounds)
}

// strip is a rectangle, its points, and the number of cells that they deserve.
type strip struct {
	bounds rect
	points []point
	cells  int
}

// sortTile makes one sort-tile-recursive pass: columns, then cells within each.
func sortTile(bounds rect, points []point, n int) []rect {
	columns, _ := gridShape(extentOf(points), n)
	var tiles []rect
	for _, column := range (strip{bounds, points, n}).slice(xAxis, columns) {
		for _, cell := range column.slice(yAxis, column.cells) {
			tiles = append(tiles, cell.bounds)
		}
	}
	return tiles
}

// slice cuts s along axis into up to n strips, each weighing a whole number of cells.
func (s strip) slice(axis, n int) []strip {
	sortAlong(s.points, axis)
	weight := weightOf(s.points)
	floor := leastFill * weight / float64(s.cells)
	var strips []strip
	for ; n > 1 && s.cells > 1; n-- {
		target := weight / float64(s.cells) * float64(max(s.cells/n, 1))
		at, below := nearestCut(s.points, axis, target, weight, floor)
		if at == 0 {
			break
		}
		first := strip{points: s.points[:at], cells: cellsFor(below, weight, s.cells)}
		first.bounds, s.bounds = s.bounds.cut(axis, edgeBefore(s.points, at, axis))
		s.points, s.cells, weight = s.points[at:], s.cells-first.cells, weight-below
		strips = append(strips, first)
	}
	return append(strips, s)
}
