package input

import (
	"bufio"
	"cmp"
	"io"
	"sync"
)

// ahead is the reading end of a goroutine that stays half a window ahead.
type ahead struct {
	*io.PipeReader
	running sync.WaitGroup
}

// readAhead lets one core inflate r while another cuts it. Closing the result leaves r open and idle.
func readAhead(r io.Reader) io.ReadCloser {
	out, in := io.Pipe()
	a := &ahead{PipeReader: out}
	a.running.Go(func() {
		buffer := bufio.NewWriterSize(in, windowBytes/2)
		_, err := buffer.ReadFrom(r)
		in.CloseWithError(cmp.Or(buffer.Flush(), err))
	})
	return a
}

func (a *ahead) Close() error {
	defer a.running.Wait()
	return a.PipeReader.Close()
}
