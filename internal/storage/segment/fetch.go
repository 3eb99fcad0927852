package segment

import (
	"github.com/parquet-go/parquet-go/format"
)

// source is a cursor's state for one column.
type source struct {
	page
	loaded bool
	// stored is where the leaf's page lies, and via the column whose window holds it.
	stored extent
	via    int
	// reach is where the page of the cursor's last leaf ends.
	reach int64
	// window is the bytes last read for this column, and for any that follow it closely.
	window   []byte
	windowAt extent
}

// load decodes the current leaf's page of each of some columns, given in order.
func (c *Cursor) load(columns ...int) error {
	c.missing = c.missing[:0]
	for _, column := range columns {
		if err := c.locate(column); err != nil {
			return c.r.damaged(c.group, column, err)
		}
	}
	if err := c.fetch(c.missing); err != nil {
		return err
	}
	for _, column := range c.missing {
		if err := c.decode(column); err != nil {
			return err
		}
	}
	return nil
}

// locate finds a column's page, and adds the column to c.missing unless it needs no reading.
func (c *Cursor) locate(column int) error {
	s, k := &c.sources[column], &c.chunks[column]
	switch {
	case s.loaded:
		return nil
	case k.uniform:
		s.fill(c.rows, k.word, k.null)
		s.loaded = true
		return nil
	}
	pages, err := c.r.pages(k)
	if err != nil {
		return err
	}
	if c.leaf >= len(pages) {
		return errPageIndex
	}
	s.stored = extentOf(pages[c.leaf])
	s.reach = min(max(extentOf(pages[min(c.last, len(pages)-1)]).end, s.stored.end), k.end)
	if !k.covers(s.stored) || !(extent{0, c.r.meta.Tail}).covers(k.extent) {
		return errPageIndex
	}
	c.missing = append(c.missing, column)
	return nil
}

func extentOf(page format.PageLocation) extent {
	return extent{page.Offset, page.Offset + int64(page.CompressedPageSize)}
}

// fetch reads the pages that no window holds. It reads on towards the last leaf as far as
// is free, since the next leaf wanted is likely the next one stored, and it joins reads
// that lie close together.
func (c *Cursor) fetch(columns []int) error {
	first, run := -1, extent{}
	for _, column := range columns {
		s, k := &c.sources[column], &c.chunks[column]
		if s.via != first && c.sources[s.via].windowAt.covers(s.stored) { // first's window is about to go
			continue
		}
		want := extent{s.stored.start, s.stored.end + min(c.gap, s.reach-s.stored.end)}
		if k.lacksDictionary() && want.start-k.start <= c.gap {
			want.start = k.start
		}
		if first < 0 || want.start-run.end > c.gap {
			if err := c.read(first, run); err != nil {
				return err
			}
			first, run = column, want
		}
		s.via, run.end = first, want.end
	}
	return c.read(first, run)
}

// read fills a column's window. A negative column is none.
func (c *Cursor) read(column int, e extent) error {
	if column < 0 {
		return nil
	}
	s := &c.sources[column]
	s.window, s.windowAt = resize(s.window, int(e.size())), extent{}
	if err := c.r.readAt(c.ctx, s.window, e.start); err != nil {
		return err
	}
	s.windowAt = e
	return nil
}

// bytes returns a part of a column's chunk: from its window, or else from the file.
func (c *Cursor) bytes(column int, e extent) ([]byte, error) {
	if via := &c.sources[c.sources[column].via]; via.windowAt.covers(e) {
		return via.window[e.start-via.windowAt.start:][:e.size()], nil
	}
	c.scratch = resize(c.scratch, int(e.size()))
	return c.scratch, c.r.readAt(c.ctx, c.scratch, e.start)
}

func (c *Cursor) decode(column int) error {
	s, k := &c.sources[column], &c.chunks[column]
	dictionary, err := c.dictionary(column)
	if err != nil {
		return err
	}
	stored, err := c.bytes(column, s.stored)
	if err != nil {
		return err
	}
	if err := s.decode(stored, c.rows, k, dictionary); err != nil {
		return c.r.damaged(c.group, column, err)
	}
	s.loaded = true
	return nil
}

func (k *chunk) lacksDictionary() bool {
	return k.encoding == format.RLEDictionary && k.dictionary.Load() == nil
}

// dictionary returns a chunk's dictionary, which the Reader keeps, or nil if it has none.
func (c *Cursor) dictionary(column int) (*values, error) {
	k := &c.chunks[column]
	if !k.lacksDictionary() {
		return k.dictionary.Load(), nil
	}
	stored, err := c.bytes(column, extent{k.start, min(max(k.dataStart, k.start), k.end)})
	if err != nil {
		return nil, err
	}
	d := &values{physical: k.physical}
	body, count, err := openPage(nil, stored, pageHeader{kind: format.DictionaryPage, count: -1}, k.codec)
	if err == nil {
		err = d.readPlain(body, count)
	}
	if err != nil {
		return nil, c.r.damaged(c.group, column, err)
	}
	k.dictionary.Store(d)
	return d, nil
}
