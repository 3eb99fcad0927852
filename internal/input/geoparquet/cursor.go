package geoparquet

import (
	"cmp"
	"errors"
	"io"
	"sort"

	"github.com/parquet-go/parquet-go"
)

// batchValues is how many values of a column are decoded at a time.
const batchValues = 256

// cursor walks one leaf column. It keeps a page until a value beyond it is asked for,
// so a value of a column that is not repeated lasts until the next row.
type cursor struct {
	chunk  parquet.ColumnChunk
	pages  parquet.Pages
	page   parquet.Page
	reader parquet.ValueReader
	// end is the first row that starts after page.
	end    int64
	values []parquet.Value
	at     int
}

func (c *cursor) open() {
	if c.pages == nil {
		c.pages, c.values = c.chunk.Pages(), make([]parquet.Value, 0, batchValues)
	}
}

func (c *cursor) close() {
	if c.pages != nil {
		parquet.Release(c.page)
		_ = c.pages.Close() // it only returns buffers
	}
}

// refill returns io.EOF at the end of the column.
func (c *cursor) refill() error {
	c.open()
	for {
		if c.reader != nil {
			n, err := c.reader.ReadValues(c.values[:batchValues])
			c.values, c.at = c.values[:n], 0
			if n > 0 {
				return nil
			}
			if !errors.Is(err, io.EOF) {
				return cmp.Or(err, io.ErrNoProgress)
			}
		}
		if err := c.nextPage(); err != nil {
			return err
		}
	}
}

func (c *cursor) nextPage() error {
	c.setPage(nil)
	page, err := c.pages.ReadPage()
	if err != nil {
		return err
	}
	c.setPage(page)
	c.end += page.NumRows()
	return nil
}

func (c *cursor) setPage(page parquet.Page) {
	parquet.Release(c.page)
	c.page, c.reader, c.values, c.at = page, nil, c.values[:0], 0
	if page != nil {
		c.reader = page.Values()
	}
}

// skipTo moves forward to a row. Without a page index it must inflate the pages on the way.
func (c *cursor) skipTo(row int64) error {
	c.open()
	if start := c.pageStart(row); start > c.end {
		if err := c.pages.SeekToRow(start); err != nil {
			return err
		}
		c.end = start
	}
	for c.end <= row {
		if err := c.nextPage(); errors.Is(err, io.EOF) {
			return errFewValues
		} else if err != nil {
			return err
		}
	}
	rows := c.page.NumRows()
	c.setPage(c.page.Slice(rows-(c.end-row), rows))
	return nil
}

// pageStart returns the first row of the page that holds row, or 0 if no page index tells.
func (c *cursor) pageStart(row int64) int64 {
	index, err := c.chunk.OffsetIndex()
	if err != nil || index.NumPages() == 0 {
		return 0
	}
	after := sort.Search(index.NumPages(), func(page int) bool { return index.FirstRowIndex(page) > row })
	return index.FirstRowIndex(max(after-1, 0))
}
