package azure

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"tarn/lake/store"
)

func setVariables(t *testing.T, variables map[string]string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AZURE_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range variables {
		t.Setenv(name, value)
	}
}

// This only reads settings. It makes no client.
func TestEachAccountGetsItsOwnCredential(t *testing.T) {
	const abfss, wasbs, stranger = "abfss://c@a.dfs.core.windows.net", "wasbs://c@a.blob.core.windows.net", "abfss://c@a.dfs.other.test"
	principal := map[string]string{"AZURE_TENANT_ID": "t", "AZURE_CLIENT_ID": "i", "AZURE_CLIENT_SECRET": "s"}
	for _, c := range []struct {
		url             string
		conf, variables map[string]string
		want            method
	}{
		{abfss, nil, nil, anonymous},
		{abfss, store.Settings{"fs.azure.account.key.a.blob.core.windows.net": "s"}, nil, sharedKey},
		{abfss, store.Settings{"fs.azure.account.key.b.dfs.core.windows.net": "s"}, nil, anonymous},
		{abfss, store.Settings{"fs.azure.account.key": "s"}, nil, sharedKey},
		{wasbs, store.Settings{"fs.azure.account.key": "s"}, nil, anonymous},
		{stranger, store.Settings{"fs.azure.sas.fixed.token": "s"}, principal, anonymous},
		{wasbs, store.Settings{"fs.azure.sas.c.a.blob.core.windows.net": "s", "fs.azure.account.key.a.blob.core.windows.net": "k"}, nil, sharedSignature},
		{wasbs, store.Settings{"fs.azure.sas.d.a.blob.core.windows.net": "s"}, principal, anonymous},
		{abfss, store.Settings{"fs.azure.account.auth.type": "SAS", "spark.storage.synapse.c.a.dfs.core.windows.net.sas": "s"}, nil, sharedSignature},
		{abfss, nil, principal, servicePrincipal},
		{wasbs, nil, map[string]string{"AZURE_STORAGE_ACCOUNT": "a", "AZURE_STORAGE_KEY": "s"}, sharedKey},
		{wasbs, nil, map[string]string{"AZURE_STORAGE_ACCOUNT": "b", "AZURE_STORAGE_KEY": "s"}, anonymous},
		{wasbs, nil, map[string]string{"AZURE_STORAGE_CONNECTION_STRING": "AccountName=a;AccountKey=s"}, sharedKey},
		{abfss, store.Settings{"fs.azure.account.auth.type": "OAuth", "fs.azure.account.oauth.provider.type": "x.MsiTokenProvider"}, nil, managedIdentity},
		{abfss, store.Settings{"fs.azure.account.auth.type": "Custom"}, principal, ""},
	} {
		setVariables(t, c.variables)
		scheme, authority, _ := strings.Cut(c.url, "://")
		got, err := settingsFor(store.Address{Scheme: scheme, Authority: authority}, c.conf)
		if err != nil || got.method != c.want || (got.problem != "") != (c.want == "") || got.secret != "" && got.secret != "s" || !strings.HasPrefix(got.endpoint, "https://a.blob.") {
			t.Errorf("%+v gave %+v, %v", c, got, err)
		}
	}
}

func TestAServicePrincipalSignsIn(t *testing.T) {
	setVariables(t, nil)
	var server *httptest.Server
	server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "openid-configuration"):
			fmt.Fprintf(w, `{"issuer": "%[1]s/tenant/v2.0", "authorization_endpoint": "%[1]s/tenant/authorize", "token_endpoint": "%[1]s/tenant/token"}`, server.URL)
		case r.URL.Path == "/tenant/token" && r.FormValue("client_secret") == "right":
			fmt.Fprint(w, `{"access_token": "granted", "token_type": "Bearer", "expires_in": 3600}`)
		case r.URL.Path == "/tenant/token":
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error": "invalid_client", "error_description": "AADSTS7000215: %s is wrong"}`, r.FormValue("client_secret"))
		case r.Header.Get("Authorization") == "Bearer granted":
			w.Header().Set("Content-Length", "7")
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer server.Close()
	client := server.Client()
	client.Transport.(*http.Transport).Proxy = func(r *http.Request) (*url.URL, error) {
		if r.URL.Host != server.Listener.Addr().String() {
			t.Errorf("it called on %s", r.URL.Host)
			return nil, errors.ErrUnsupported
		}
		return nil, nil
	}
	stat := func(secret string) (store.Entry, error) {
		conf := store.Settings{}
		for key, value := range map[string]string{
			"endpoint": server.URL + "/a", "auth.type": "OAuth", "oauth2.client.id": "id",
			"oauth2.client.secret": secret, "oauth2.client.endpoint": server.URL + "/tenant/oauth2/token",
		} {
			conf["fs.azure.account."+key+".a.dfs.azure.test"] = value
		}
		s, err := (&Service{Client: client}).Store(store.Address{Scheme: "abfss", Authority: "c@a.dfs.azure.test"}, conf)
		if err != nil {
			t.Fatal(err)
		}
		return s.Stat(t.Context(), "/f")
	}
	if entry, err := stat("right"); err != nil || entry.Size != 7 {
		t.Errorf("got %+v, %v", entry, err)
	}
	if _, err := stat("hunter2"); err == nil || !strings.Contains(err.Error(), "AADSTS7000215") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
