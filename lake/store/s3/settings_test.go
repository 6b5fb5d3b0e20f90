package s3

import (
	"testing"

	"tarn/lake/store"
)

// This only reads settings. It makes no client.
func TestOnlyAUsersWordTurnsOnTheWholeChain(t *testing.T) {
	const provider = "fs.s3a.aws.credentials.provider"
	for _, c := range []struct {
		conf     store.Settings
		variable string
		want     credential
		refused  bool
	}{
		{nil, "", credential{method: anonymous}, false},
		{nil, "v", credential{accessKey, "v", "v", "v"}, false},
		{store.Settings{"fs.s3a.access.key": "a", "fs.s3a.secret.key": "s", "fs.s3a.bucket.b.secret.key": "own"}, "v", credential{accessKey, "a", "own", ""}, false},
		{store.Settings{provider: "x.AnonymousAWSCredentialsProvider"}, "v", credential{method: anonymous}, false},
		{store.Settings{provider: "x.SimpleAWSCredentialsProvider, x.IAMInstanceCredentialsProvider"}, "", credential{method: wholeChain}, false},
		{store.Settings{provider: "x.SimpleAWSCredentialsProvider"}, "v", credential{}, true},
		{store.Settings{provider: "x.AssumedRoleCredentialProvider"}, "", credential{}, true},
		{store.Settings{"fs.s3a.access.key": "a"}, "", credential{accessKey, "a", "", ""}, true},
		{store.Settings{"fs.s3a.encryption.algorithm": "SSE-KMS"}, "", credential{method: anonymous}, true},
	} {
		for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE"} {
			t.Setenv(name, c.variable)
		}
		if got := settingsFor(store.Address{Scheme: "s3a", Authority: "b"}, c.conf); got.credential != c.want || (got.problem != "") != c.refused {
			t.Errorf("%+v gave %+v", c, got)
		}
	}
}

func TestAnEndpointOfAmazonsSaysTheRegion(t *testing.T) {
	got := settingsFor(store.Address{Authority: "b"}, store.Settings{"fs.s3a.endpoint": "s3.eu-west-1.amazonaws.com"})
	if got.endpoint != "" || got.region != "eu-west-1" {
		t.Errorf("got %+v", got)
	}
}
