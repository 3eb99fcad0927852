// Package producer publishes files and Go values to a Kafka topic, for a deployment
// of shapeloom to index.
//
// It owns the writing of records: their batches, their limits and their
// acknowledgements. It knows nothing of how files are read, or of the index that the
// topic feeds.
package producer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/schemas"
)

// Options configure a Producer. Brokers and Topic are required.
type Options struct {
	Brokers []string
	// Kafka holds further client options, such as TLS and SASL.
	Kafka []kgo.Opt
	// Topic must exist: a Producer never creates one.
	Topic string
	// Pack puts about 128 KiB of shapes in each record, uncompressed and on each
	// partition in turn. The default is one shape a record.
	Pack  bool
	Input Input
	// Time, if set, is the timestamp of every record. The default is when each is sent.
	Time time.Time
	// Stdin is what the path "-" reads. The default is os.Stdin.
	Stdin io.Reader
	// Progress is told how many bytes of input Files has read, and how many there
	// are, or 0 if that is unknown. Calls never overlap.
	Progress func(done, total int64)
}

// Input says how to read files. The zero Input detects what it can.
type Input struct {
	// Format overrides what is detected. Its Name is one of Formats, its Columns
	// stand for a header that a CSV file lacks, and its CRS applies to files that
	// declare none.
	Format schemas.Format
	// Encoding is that of text without a byte order mark. The default is UTF-8.
	Encoding string
	// Skip is the number of lines to leave out at the top of each text file.
	Skip int
	// Layer chooses among the layers of a GeoPackage or a zip file.
	Layer string
	// PlanarEdges takes edges that a file declares spherical as straight lines.
	PlanarEdges bool
}

// Formats returns the names that Input.Format may have.
func Formats() []string { return input.Formats() }

// Validate reports a setting that no file could satisfy.
func (in Input) Validate() error { return input.Options(in).Validate() }

// Sent counts the records that the brokers acknowledged, and their keys' and values' bytes.
type Sent struct{ Records, Bytes int64 }

// Producer writes to one topic. It is not safe for concurrent use. A record that the
// brokers refuse fails a later call, or Close.
type Producer struct {
	out    output
	files  input.Reader
	shapes input.Shapes
	// inPlace is where FilesInPlace sends its records.
	inPlace input.Output
}

// output is where a Producer's records go.
type output interface {
	input.Sink
	// err returns the first failure of a record that was sent earlier.
	err() error
	close(context.Context) (Sent, error)
}

// New connects, and checks that the topic exists.
func New(ctx context.Context, options Options) (*Producer, error) {
	if err := options.Input.Validate(); err != nil {
		return nil, err
	}
	if _, err := crs.Parse(string(options.Input.Format.CRS)); err != nil {
		return nil, err
	}
	out, err := newSender(ctx, options)
	if err != nil {
		return nil, err
	}
	return newProducer(out, input.Output{Sink: out, RecordBytes: out.pack}, options), nil
}

// Into returns the Producer of a build that has no broker. Programs get one from shapeloom.Build.
func Into(to input.Output, options Options) *Producer {
	return newProducer(direct{to.Sink}, to, options)
}

// direct is an output that has a record once it is sent.
type direct struct{ input.Sink }

// Send withholds the value's place, so that the Sink keeps a copy.
func (d direct) Send(ctx context.Context, r *schemas.Record, _ input.Place) error {
	return d.Sink.Send(ctx, r, input.Place{})
}

func (direct) err() error                          { return nil }
func (direct) close(context.Context) (Sent, error) { return Sent{}, nil }

func newProducer(out output, inPlace input.Output, options Options) *Producer {
	to := input.Output{Sink: out, RecordBytes: inPlace.RecordBytes}
	files := input.Reader{Options: input.Options(options.Input), Output: to, Stdin: options.Stdin, Progress: options.Progress}
	return &Producer{out: out, files: files, shapes: input.Shapes{Output: to}, inPlace: inPlace}
}

// Files sends the shapes of files, of the files in folders, and of standard input
// for "-". It sends nothing if a path is missing. A row that cannot be read is sent
// like any other, and becomes a reject in the index. It is done with the files when it returns.
func (p *Producer) Files(ctx context.Context, paths ...string) error {
	return p.read(ctx, p.files, paths)
}

// FilesInPlace is Files for files that stay as they are until the build is done. A build
// with no broker then reads them where they lie, which is faster and needs no copy.
func (p *Producer) FilesInPlace(ctx context.Context, paths ...string) error {
	files := p.files
	files.Output = p.inPlace
	return p.read(ctx, files, paths)
}

func (p *Producer) read(ctx context.Context, files input.Reader, paths []string) error {
	err := files.Read(ctx, paths...)
	if refusal := p.out.err(); refusal != nil && errors.Is(err, refusal) {
		return refusal // it names its own place, which may be in an earlier file
	}
	return err
}

// Shape sends a shape, whose geometry may be any kind of WKB. It keeps no reference to s.
func (p *Producer) Shape(ctx context.Context, s *schemas.Shape) error {
	return p.shapes.Add(ctx, s)
}

// Record sends a key and a value as they are, and keeps no reference to them.
// A nil value is a tombstone.
func (p *Producer) Record(ctx context.Context, key, value []byte) error {
	return p.out.Send(ctx, &schemas.Record{Key: key, Value: value}, input.Place{})
}

// Close waits until every record is acknowledged, and disconnects.
func (p *Producer) Close(ctx context.Context) (Sent, error) {
	err := p.shapes.Flush(ctx)
	sent, closeErr := p.out.close(ctx)
	return sent, cmp.Or(err, closeErr)
}
