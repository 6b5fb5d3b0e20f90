// Package s3 is the store.Service for s3 and s3a. settings.go finds the endpoint
// and the credential, and bucket.go makes the requests.
package s3

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"tarn/dataframe/fault"
	"tarn/lake/store"
	"tarn/lake/store/object"
)

// Service opens the buckets of S3, and of servers that speak its API.
type Service struct {
	Client *http.Client
	Cache  *object.Cache
	stores object.Pool[settings]
}

// settings are all that decides how a bucket is reached.
type settings struct {
	// root is the bucket's URI, as the user spells it.
	root, name       string
	endpoint, region string
	pathStyle        bool
	credential
	// problem, if set, says why the settings cannot be honoured.
	problem string
}

type method string

const (
	anonymous method = "no credential"
	accessKey method = "an access key"
	profile   method = "an AWS profile"
	// wholeChain is the only way to the instance-metadata address.
	wholeChain method = "AWS's default chain of credentials"
)

type credential struct {
	method            method
	id, secret, token string
}

var bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)

// Store opens s3, s3a and s3n.
func (s *Service) Store(at store.Address, conf store.Settings) (store.Store, error) {
	if !slices.Contains([]string{"s3", "s3a", "s3n"}, at.Scheme) {
		return nil, nil
	}
	if !bucketName.MatchString(at.Authority) {
		return nil, fault.IllegalArgument.New("INVALID_PATH", "An %[1]s path must start with %[1]s://BUCKET/. Keys belong in fs.s3a.access.key and fs.s3a.secret.key.", at.Scheme)
	}
	found := settingsFor(at, conf)
	return s.stores.Store(found, func() *object.Store {
		return object.New(func(name string) string { return found.root + name }, s.Cache, func() (object.Bucket, error) {
			return connect(found, s.Client)
		})
	}), nil
}

func settingsFor(at store.Address, conf store.Settings) settings {
	get := func(key string) string { return conf.First("fs.s3a.bucket."+at.Authority+"."+key, "fs.s3a."+key) }
	s := settings{root: at.Scheme + "://" + at.Authority, name: at.Authority, pathStyle: strings.EqualFold(get("path.style.access"), "true")}
	s.region = cmp.Or(get("endpoint.region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	s.endpoint = cmp.Or(get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	if s.endpoint != "" && !strings.Contains(s.endpoint, "://") {
		scheme := "https://"
		if strings.EqualFold(get("connection.ssl.enabled"), "false") {
			scheme = "http://"
		}
		s.endpoint = scheme + s.endpoint
	}
	if own := amazonEndpoint.FindStringSubmatch(s.endpoint); own != nil {
		s.endpoint, s.region = "", cmp.Or(own[1], s.region)
	}
	for _, key := range []string{"encryption.algorithm", "server-side-encryption-algorithm", "requester.pays.enabled", "accesspoint.arn"} {
		if value := get(key); value != "" && value != "false" {
			s.problem = "Tarn does not support fs.s3a." + key
		}
	}
	set := keys(get("access.key"), get("secret.key"), get("session.token"))
	variables := keys(os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN"))
	providers := get("aws.credentials.provider")
	if providers == "" {
		if s.credential = cmp.Or(set, variables, credential{method: anonymous}); s.method == anonymous && os.Getenv("AWS_PROFILE") != "" {
			s.method = profile
		}
	}
	for _, class := range strings.FieldsFunc(providers, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' }) {
		offered, known := map[string]credential{
			"SimpleAWSCredentialsProvider":           set,
			"TemporaryAWSCredentialsProvider":        set,
			"EnvironmentVariableCredentialsProvider": variables,
			"AnonymousAWSCredentialsProvider":        {method: anonymous},
			"ProfileCredentialsProvider":             {method: profile},
			"ProfileAWSCredentialsProvider":          {method: profile},
			"DefaultCredentialsProvider":             {method: wholeChain},
			"DefaultAWSCredentialsProviderChain":     {method: wholeChain},
			"IAMInstanceCredentialsProvider":         {method: wholeChain},
			"InstanceProfileCredentialsProvider":     {method: wholeChain},
		}[class[strings.LastIndex(class, ".")+1:]]
		if !known && s.method == "" {
			s.problem = "Tarn does not support " + class + " in fs.s3a.aws.credentials.provider"
		}
		s.credential = cmp.Or(s.credential, offered)
	}
	if s.method == "" || s.method == accessKey && (s.id == "" || s.secret == "") {
		s.problem = cmp.Or(s.problem, "it needs both fs.s3a.access.key and fs.s3a.secret.key, or both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	return s
}

// amazonEndpoint matches the endpoints that only say a region.
var amazonEndpoint = regexp.MustCompile(`^https://s3(?:[.-]([a-z]{2}-[a-z-]+-\d))?\.amazonaws\.com/?$`)

// keys returns the zero credential if neither half of a key is given.
func keys(id, secret, token string) credential {
	if id == "" && secret == "" {
		return credential{}
	}
	return credential{accessKey, id, secret, token}
}

// connect builds its client from these settings alone. The library's loader,
// whose defaults end at the instance-metadata address, runs only when asked for.
func connect(s settings, client *http.Client) (object.Bucket, error) {
	bad := func(problem string) error { return object.BadSettings("Cannot reach %s: %s.", s.root, problem) }
	if s.problem != "" {
		return nil, bad(s.problem)
	}
	// After a redirect the library could not tell a request for another region.
	direct := *client
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	options := s3.Options{
		HTTPClient: &direct, Region: s.region, UsePathStyle: s.pathStyle, Credentials: aws.AnonymousCredentials{},
		// Not every server takes the newer checksums.
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
		Retryer: retry.AddWithErrorCodes(retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.RateLimiter = object.Attempts, ratelimit.None
			o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return object.FirstPause << attempt, nil })
		}), "ConditionalRequestConflict"),
	}
	if s.endpoint != "" {
		if endpoint, err := url.Parse(s.endpoint); err != nil || endpoint.Host == "" || endpoint.User != nil {
			return nil, bad("its endpoint must be a host, or a URL such as http://127.0.0.1:8333")
		}
		options.BaseEndpoint = &s.endpoint
	}
	switch s.method {
	case accessKey:
		options.Credentials = credentials.NewStaticCredentialsProvider(s.id, s.secret, s.token)
	case profile, wholeChain:
		metadata := imds.ClientDisabled
		if s.method == wholeChain {
			metadata = imds.ClientDefaultEnableState
		}
		loaded, err := config.LoadDefaultConfig(context.Background(), config.WithHTTPClient(client), config.WithEC2IMDSClientEnableState(metadata))
		if err != nil {
			return nil, bad("AWS's settings do not load: " + err.Error())
		}
		options.Credentials, options.Region = loaded.Credentials, cmp.Or(s.region, loaded.Region)
	}
	options.Region = cmp.Or(options.Region, "us-east-1")
	return &bucket{s, s3.New(options)}, nil
}
