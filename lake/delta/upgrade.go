package delta

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"tarn/dataframe/fault"
)

// featurePrefix starts a property that asks for a table feature by name.
const featurePrefix = "delta.feature."

// upgraded takes the properties that ask for versions and features out of a
// configuration, and returns a protocol that has those and all of p's. It may be p.
func (p *protocol) upgraded(configuration map[string]string) (*protocol, error) {
	next, names := *p, p.names()
	next.MinReaderVersion = max(p.MinReaderVersion, int32(number(configuration[minReaderKey])))
	next.MinWriterVersion = max(p.MinWriterVersion, int32(number(configuration[minWriterKey])))
	delete(configuration, minReaderKey)
	delete(configuration, minWriterKey)
	for _, key := range slices.Sorted(maps.Keys(configuration)) {
		name, asks := strings.CutPrefix(key, featurePrefix)
		if !asks {
			continue
		}
		at := slices.IndexFunc(features(), func(f feature) bool { return strings.EqualFold(f.name, name) })
		if at < 0 {
			return nil, fault.Analysis.New("DELTA_UNSUPPORTED_FEATURES_IN_CONFIG", "Tarn does not have the table feature %s. Leave it out.", name)
		} else if !oneOf("supported", "enabled").allows(configuration[key]) {
			return nil, fault.Analysis.New("DELTA_UNSUPPORTED_FEATURE_STATUS", "The only value for %s is 'supported'.", key)
		}
		if f := features()[at]; !slices.Contains(names, f.name) {
			names, next.MinReaderVersion, next.MinWriterVersion = append(names, f.name), max(next.MinReaderVersion, f.reader), listingWriter
		}
		delete(configuration, key)
	}
	if next.MinReaderVersion > 1 {
		next.MinWriterVersion = max(next.MinWriterVersion, 2*next.MinReaderVersion+1)
	}
	// Reader version 2 means column mapping, which a list of features must then name.
	if next.MinReaderVersion == 2 && !slices.Contains(names, columnMapping) {
		names = append(names, columnMapping)
	}
	if next.MinReaderVersion == p.MinReaderVersion && next.MinWriterVersion == p.MinWriterVersion && len(names) == len(p.names()) {
		return p, nil
	}
	return next.listing(names), nil
}

// ProtocolProperties returns the table's protocol, as the properties that would ask for it.
func (t *Table) ProtocolProperties() map[string]string {
	p := t.opened.protocol
	properties := map[string]string{minReaderKey: strconv.Itoa(int(p.MinReaderVersion)), minWriterKey: strconv.Itoa(int(p.MinWriterVersion))}
	for _, name := range p.WriterFeatures {
		properties[featurePrefix+name] = "supported"
	}
	return properties
}
