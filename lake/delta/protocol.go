package delta

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tarn/dataframe/fault"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
	"tarn/lake/store"
)

type protocol struct {
	MinReaderVersion int32    `json:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

// From these versions on, a protocol lists its features by name.
const (
	listingReader = 3
	listingWriter = 7
)

const (
	columnMapping     = "columnMapping"
	inCommitTimestamp = "inCommitTimestamp"
)

// feature is a table feature that Tarn knows.
type feature struct {
	name string
	// reader and writer are the lowest protocol versions that can have it.
	reader, writer int32
	// property turns it on, if set to true.
	property string
	// used, if set, reports whether a column or a property turns it on.
	used func(*metadata, types.Schema) bool
	// unkept marks a rule that Tarn does not enforce, so it writes only while no column or property uses it.
	unkept func(*metadata, types.Schema) bool
}

func features() []feature {
	return []feature{
		{name: "appendOnly", reader: 1, writer: 2, property: appendOnlyKey},
		{name: "invariants", reader: 1, writer: 2, used: fieldKey(invariantKey)},
		{name: "checkConstraints", reader: 1, writer: 3, used: propertyKey(constraintPrefix)},
		{name: "changeDataFeed", reader: 1, writer: 4, property: changeFeedKey},
		{name: "generatedColumns", reader: 1, writer: 4, used: fieldKey(syntax.GenerationKey)},
		{name: columnMapping, reader: 2, writer: 5},
		{name: "identityColumns", reader: 1, writer: 6, unkept: fieldKey("delta.identity.start")},
		{name: "allowColumnDefaults", reader: 1, writer: listingWriter, unkept: fieldKey("CURRENT_DEFAULT")},
		{name: "clustering", reader: 1, writer: listingWriter},
		{name: "domainMetadata", reader: 1, writer: listingWriter},
		{name: inCommitTimestamp, reader: 1, writer: listingWriter, property: commitTimesKey},
		{name: "deletionVectors", reader: listingReader, writer: listingWriter, property: "delta.enableDeletionVectors"},
		{name: "timestampNtz", reader: listingReader, writer: listingWriter, used: columnOf(types.KindTimestampNTZ)},
		{name: "v2Checkpoint", reader: listingReader, writer: listingWriter},
		{name: "vacuumProtocolCheck", reader: listingReader, writer: listingWriter},
		{name: "variantType", reader: listingReader, writer: listingWriter, used: columnOf(types.KindVariant)},
	}
}

func columnOf(kind types.Kind) func(*metadata, types.Schema) bool {
	return func(_ *metadata, schema types.Schema) bool { return types.Struct(schema...).Contains(kind) }
}

func fieldKey(key string) func(*metadata, types.Schema) bool {
	return func(_ *metadata, schema types.Schema) (used bool) {
		rewriteFields(schema, func(f *types.Field) { used = used || f.Metadata[key] != nil })
		return used
	}
}

func propertyKey(prefix string) func(*metadata, types.Schema) bool {
	return func(m *metadata, _ types.Schema) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(m.Configuration)), func(key string) bool { return strings.HasPrefix(key, prefix) })
	}
}

// names returns the features that the protocol lists or that its versions imply.
func (p *protocol) names() []string {
	names := slices.Concat(p.ReaderFeatures, p.WriterFeatures)
	for _, f := range features() {
		if f.reader <= p.MinReaderVersion && f.writer <= p.MinWriterVersion && p.MinWriterVersion < listingWriter {
			names = append(names, f.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (p *protocol) has(name string) bool { return slices.Contains(p.names(), name) }

func unknownFeatures(names []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(features(), func(f feature) bool { return f.name == name })
	}), ", ")
}

func (p *protocol) checkReadable(folder store.Path) error {
	if p.MinReaderVersion > listingReader {
		return fault.Unsupported.New("DELTA_INVALID_PROTOCOL_VERSION",
			"The Delta table at %s needs reader version %d, and Tarn reads up to %d.", folder, p.MinReaderVersion, listingReader)
	}
	if unknown := unknownFeatures(p.ReaderFeatures); unknown != "" {
		return fault.Unsupported.New("DELTA_UNSUPPORTED_FEATURES_FOR_READ",
			"Tarn cannot read the Delta table at %s, which has the table feature %s.", folder, unknown)
	}
	return nil
}

func (p *protocol) checkWritable(folder store.Path, m *metadata, schema types.Schema) error {
	if p.MinWriterVersion > listingWriter {
		return fault.Unsupported.New("DELTA_INVALID_PROTOCOL_VERSION",
			"The Delta table at %s needs writer version %d, and Tarn writes up to %d.", folder, p.MinWriterVersion, listingWriter)
	}
	lacking := unknownFeatures(p.names())
	for _, f := range features() {
		if f.unkept != nil && f.unkept(m, schema) {
			lacking = cmp.Or(lacking, f.name)
		}
	}
	if lacking != "" {
		return fault.Unsupported.New("DELTA_UNSUPPORTED_FEATURES_FOR_WRITE",
			"Tarn cannot write to the Delta table at %s, which uses the table feature %s.", folder, lacking)
	}
	return nil
}

// supporting returns the lowest protocol from p up that has what the metadata needs, which may be p.
func (p *protocol) supporting(m *metadata, schema types.Schema) *protocol {
	next, names := *p, p.names()
	for _, f := range features() {
		needed := f.property != "" && m.enabled(f.property) || f.used != nil && f.used(m, schema) ||
			f.name == columnMapping && mappingMode(m) != ""
		if needed && !slices.Contains(names, f.name) {
			names = append(names, f.name)
			next.MinReaderVersion, next.MinWriterVersion = max(next.MinReaderVersion, f.reader), max(next.MinWriterVersion, f.writer)
		}
	}
	if len(names) == len(p.names()) {
		return p
	}
	return next.listing(names)
}

// listing returns p with these features spelled out, where its versions call for that.
func (p protocol) listing(names []string) *protocol {
	if p.MinWriterVersion >= listingWriter {
		p.WriterFeatures = names
	}
	if p.MinReaderVersion >= listingReader {
		p.ReaderFeatures = []string{}
		for _, f := range features() {
			if f.reader > 1 && slices.Contains(names, f.name) {
				p.ReaderFeatures = append(p.ReaderFeatures, f.name)
			}
		}
	}
	return &p
}
