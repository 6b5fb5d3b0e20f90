package main

import (
	"os"
	"strings"
	"testing"
)

func TestPageIsCurrent(t *testing.T) {
	written, err := os.ReadFile(pagePath)
	if err != nil {
		t.Fatal(err)
	}
	if strings.ReplaceAll(string(written), "\r\n", "\n") != page() {
		t.Error("docs/functions.md is out of date: run go generate ./dataframe/function/manual")
	}
}

func TestEachNameHasOneDocumentedDefinition(t *testing.T) {
	owners := map[string]string{}
	for _, family := range families() {
		for _, d := range family.Definitions {
			for _, name := range d.Names {
				// Spark has two functions named decode, which the analyzer tells apart by their arguments.
				if owner, taken := owners[name]; taken && name != "decode" {
					t.Errorf("%s is in both %q and %q", name, owner, family.Title)
				}
				if owners[name] = family.Title; name != strings.ToLower(name) || d.Doc == "" {
					t.Errorf("%s must be in lower case and have a Doc", name)
				}
			}
		}
	}
}
