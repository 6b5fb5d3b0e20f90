package catalog

import (
	"maps"
	"slices"

	"tarn/dataframe/fault"
	"tarn/lake/store"
	"tarn/workspace"
)

// CheckNoSecrets refuses an entry that would put a credential in the catalog's
// files, which everyone who shares the lake can read. Storing an entry calls it;
// a caller that writes data first should call it before that.
func (t *Table) CheckNoSecrets() error {
	for _, key := range slices.Sorted(maps.Keys(t.Options)) {
		if workspace.LooksSecret(key) || workspace.HoldsSignedURL(t.Options[key]) {
			return secretIn("the option " + key)
		}
	}
	return checkNoSecrets(t.Location, t.Properties, t.Comment, t.ViewText)
}

func checkNoSecrets(location store.Path, properties map[string]string, texts ...string) error {
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		// Users name properties freely, so a word such as "token" alone proves nothing.
		if store.IsSetting(key) && workspace.LooksSecret(key) || workspace.HoldsSignedURL(properties[key]) {
			return secretIn("the property " + key)
		}
	}
	if location.IsSigned() || slices.ContainsFunc(texts, workspace.HoldsSignedURL) {
		return secretIn("a URL's query or password")
	}
	return nil
}

func secretIn(what string) error {
	return fault.Analysis.New("SECRET_IN_CATALOG", "The catalog will not store %s, which may be a credential. "+
		"Give credentials with spark.conf.set, in tarn.toml or in the environment, or use a temporary view.", what)
}
