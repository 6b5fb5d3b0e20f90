package catalog_test

import (
	"testing"

	"tarn/lake/catalog"
)

func TestCredentialsAreNotStored(t *testing.T) {
	c, _ := open(t, t.TempDir())
	for _, entry := range []catalog.Table{
		{Options: map[string]string{"fs.azure.account.key.a.dfs.azure.test": "x"}},
		{Options: map[string]string{"password": "x"}},
		{Options: map[string]string{"basepath": "wasbs://c@a.blob.azure.test/p?sv=1&sig=x"}},
		{Properties: map[string]string{"spark.hadoop.fs.s3a.secret.key": "x"}},
		{ViewText: "select * from csv.`https://host.test/a?X-Amz-Signature=x`"},
		{ViewText: "select * from csv.`https://me:x@host.test/a`"},
	} {
		entry.Database, entry.Name = "default", "t"
		refused(t, c.CreateTable(t.Context(), &entry), "SECRET_IN_CATALOG")
	}
	must(t, c.CreateTable(t.Context(), &catalog.Table{Database: "default", Name: "t", Options: map[string]string{"nullvalue": "secret"},
		Properties: map[string]string{"tokenized": "true"}, ViewText: "select password from csv.`abfss://c@a.dfs.azure.test/p` where sig=1"}))
}
