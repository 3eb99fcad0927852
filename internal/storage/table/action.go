package table

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
)

// action is a line of a commit or a row of a checkpoint. One field is set.
type action struct {
	Info     *commitInfo     `json:"commitInfo,omitzero"     parquet:"-"`
	Protocol *protocol       `json:"protocol,omitzero"       parquet:"protocol"`
	Metadata *metadata       `json:"metaData,omitzero"       parquet:"metaData"`
	Domain   *domainMetadata `json:"domainMetadata,omitzero" parquet:"domainMetadata"`
	Add      *addFile        `json:"add,omitzero"            parquet:"add"`
	Remove   *removeFile     `json:"remove,omitzero"         parquet:"remove"`
}

// commitInfo is a commit's first line. Nothing that a snapshot needs is here
// alone, since checkpoints drop it.
type commitInfo struct {
	identity
	// Parent is the plan of the version before, which proves that version real.
	Parent string `json:"parentPlan"`
	// Checksum is the CRC-32C of the lines that follow.
	Checksum  uint32 `json:"checksum"`
	Timestamp int64  `json:"timestamp"`
	Operation string `json:"operation"`
	// Parameters is empty, but Spark's DESCRIBE HISTORY expects it.
	Parameters struct{} `json:"operationParameters"`
	Counts     Counts   `json:"counts"`
}

// identity tells a commit from any other that could have the same version.
type identity struct {
	Index string `json:"index"`
	Plan  string `json:"plan"`
}

func (s *Snapshot) identity() identity { return identity{s.Settings.ID, s.State.Plan} }

type protocol struct {
	MinReaderVersion int32    `json:"minReaderVersion" parquet:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion" parquet:"minWriterVersion"`
	WriterFeatures   []string `json:"writerFeatures"   parquet:"writerFeatures,list"`
}

// protocolAction lets any engine read, and names a writer feature that no other has.
func protocolAction() action {
	return action{Protocol: &protocol{1, 7, []string{"domainMetadata", "shapeloom"}}}
}

type metadata struct {
	ID               string            `json:"id"               parquet:"id"`
	Format           fileFormat        `json:"format"           parquet:"format"`
	Schema           string            `json:"schemaString"     parquet:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns" parquet:"partitionColumns,list"`
	Configuration    map[string]string `json:"configuration"    parquet:"configuration"`
}

type fileFormat struct {
	Provider string            `json:"provider" parquet:"provider"`
	Options  map[string]string `json:"options"  parquet:"options"`
}

const formatVersionKey = "shapeloom.formatVersion"

// checkFormat refuses a table that this code would misread.
func checkFormat(place string, actions []action) error {
	for _, a := range actions {
		if a.Metadata == nil {
			continue
		}
		switch v, err := strconv.Atoi(a.Metadata.Configuration[formatVersionKey]); {
		case err != nil:
			return foreign(place)
		case v > manifest.FormatVersion:
			return fmt.Errorf("%w: %s has format version %d, newer than the %d that this program reads: upgrade shapeloom",
				ErrUnsupported, place, v, manifest.FormatVersion)
		}
	}
	return nil
}

func foreign(place string) error {
	return fmt.Errorf("%w: %s belongs to a Delta table that shapeloom did not write: name another folder", ErrUnsupported, place)
}

type domainMetadata struct {
	Domain        string `json:"domain"        parquet:"domain"`
	Configuration string `json:"configuration" parquet:"configuration"`
	Removed       bool   `json:"removed"       parquet:"removed"`
}

const (
	settingsDomain = "shapeloom.settings"
	stateDomain    = "shapeloom.state"
	layoutDomain   = "shapeloom.layout"
	rejectsDomain  = "shapeloom.rejects"
)

// timedState is the state domain, which every commit writes.
type timedState struct {
	Timestamp int64 `json:"timestamp"`
	manifest.State
}

type addFile struct {
	Path             string            `json:"path"             parquet:"path"`
	PartitionValues  map[string]string `json:"partitionValues"  parquet:"partitionValues"`
	Size             int64             `json:"size"             parquet:"size"`
	ModificationTime int64             `json:"modificationTime" parquet:"modificationTime"`
	DataChange       bool              `json:"dataChange"       parquet:"dataChange"`
	Stats            string            `json:"stats"            parquet:"stats"`
	Tags             map[string]string `json:"tags"             parquet:"tags"`
}

const (
	cellTag    = "cell"
	segmentTag = "segment"
)

type removeFile struct {
	Path              string `json:"path"              parquet:"path"`
	DeletionTimestamp int64  `json:"deletionTimestamp" parquet:"deletionTimestamp"`
	DataChange        bool   `json:"dataChange"        parquet:"dataChange"`
}

// actionList collects the actions of one version. The first error sticks.
type actionList struct {
	actions []action
	err     error
}

// exact makes a value come back as it went in, and always as the same text.
var exact = json.JoinOptions(json.Deterministic(true), json.FormatNilSliceAsNull(true), json.FormatNilMapAsNull(true))

// nested returns v as the JSON text that Delta keeps inside a string.
func (l *actionList) nested(v any) string {
	text, err := json.Marshal(v, exact)
	if l.err == nil {
		l.err = err
	}
	return string(text)
}

func (l *actionList) put(a action) { l.actions = append(l.actions, a) }

func (l *actionList) putDomain(name string, v any) {
	l.put(action{Domain: &domainMetadata{Domain: name, Configuration: l.nested(v)}})
}

func (l *actionList) putAdd(s *Snapshot, segment manifest.Segment, dataChange bool) {
	l.put(action{Add: &addFile{
		Path: segment.Path, Size: segment.Bytes, ModificationTime: s.Time.UnixMilli(), DataChange: dataChange,
		Stats: l.nested(statisticsOf(segment)),
		Tags:  map[string]string{cellTag: strconv.Itoa(int(segment.Cell)), segmentTag: l.nested(segment)},
	}})
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

func encodeLines(actions ...action) ([]byte, error) {
	var out bytes.Buffer
	encoder := jsontext.NewEncoder(&out)
	for i := range actions {
		if err := json.MarshalEncode(encoder, &actions[i], json.Deterministic(true)); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

func encodeCommit(info commitInfo, actions []action) ([]byte, error) {
	body, err := encodeLines(actions...)
	if err != nil {
		return nil, err
	}
	info.Checksum = checksum(body)
	first, err := encodeLines(action{Info: &info})
	return append(first, body...), err
}

// decodeCommit returns a commit's actions, of which the first is its commitInfo.
func decodeCommit(place string, data []byte) ([]action, error) {
	var actions []action
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(data)); ; {
		var a action
		if err := json.UnmarshalDecode(decoder, &a); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, corrupt(place, err)
		}
		actions = append(actions, a)
	}
	if err := checkFormat(place, actions); err != nil {
		return nil, err
	}
	if len(actions) == 0 || actions[0].Info == nil {
		return nil, corrupt(place, errNoInfo)
	}
	if _, body, _ := bytes.Cut(data, []byte("\n")); checksum(body) != actions[0].Info.Checksum {
		return nil, corrupt(place, errChecksum)
	}
	return actions, nil
}

var (
	errNoInfo   = errors.New("the first line is not a commitInfo action")
	errChecksum = errors.New("checksum mismatch")
)
