// Package hub is the client of the Hugging Face Hub. It pins a revision to a commit, and downloads the files that serving
// needs, verified, into the cache that it shares with the huggingface_hub library. It also reads parts of datasets, and uploads to a repo.
package hub

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/machine"
)

const (
	defaultEndpoint     = "https://huggingface.co"
	connectTimeout      = 5 * time.Second
	defaultAPITimeout   = 10 * time.Second
	defaultStallTimeout = time.Minute
	maxTimeout          = time.Hour
	maxRedirects        = 10
)

// Client reaches one Hub, and has one cache. It is safe for concurrent use.
type Client struct {
	// Log is told of retries and waits. It discards them unless it is replaced before first use.
	Log *slog.Logger

	endpoint     *url.URL
	token        string
	anonymous    bool // the user keeps the token for publishing
	publishing   bool
	tokenRefused *atomic.Bool // so what is public is read without it
	cacheDir     string
	offline      bool
	apiTimeout   time.Duration
	stallTimeout time.Duration
	http         *http.Client
	freeSpace    func(dir string) (uint64, error)
}

// OfflineSwitches are the variables of which any one keeps a client to its cache.
var OfflineSwitches = []string{"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}

// FromEnvironment returns a client set up by the standard HF_* variables. It uses no network and writes nothing.
func FromEnvironment() (*Client, error) {
	endpoint, err := url.Parse(strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), defaultEndpoint), "/"))
	if err != nil || endpoint.Host == "" || endpoint.RawQuery != "" || endpoint.Fragment != "" ||
		(endpoint.Scheme != "http" && endpoint.Scheme != "https") {
		// The value is left out, since it may hold a password.
		return nil, failure.Input("HF_ENDPOINT is not a base URL; set it to one such as %s, or unset it", defaultEndpoint)
	}
	home := hubHome()
	cacheDir := cmp.Or(pathVariable("HF_HUB_CACHE"), pathVariable("HUGGINGFACE_HUB_CACHE"), under(home, "hub"))
	if cacheDir == "" {
		return nil, failure.Input("there is no home folder for the model cache; set HF_HOME to a folder")
	}
	c := &Client{
		Log:          slog.New(slog.DiscardHandler),
		endpoint:     endpoint,
		offline:      slices.ContainsFunc(OfflineSwitches, isTrue),
		anonymous:    isTrue(noImplicitToken),
		tokenRefused: new(atomic.Bool),
		freeSpace:    machine.FreeSpace,
	}
	if c.cacheDir, err = filepath.Abs(cacheDir); err != nil {
		return nil, fmt.Errorf("cannot find the model cache; set HF_HOME to an absolute path: %w", err)
	}
	if !c.offline {
		if c.token, err = readToken(home); err != nil && !c.anonymous {
			return nil, err
		}
	}
	if c.apiTimeout, err = secondsVariable("HF_HUB_ETAG_TIMEOUT", defaultAPITimeout); err != nil {
		return nil, err
	}
	if c.stallTimeout, err = secondsVariable("HF_HUB_DOWNLOAD_TIMEOUT", defaultStallTimeout); err != nil {
		return nil, err
	}
	c.http = &http.Client{
		CheckRedirect: c.checkRedirect,
		// HTTP/1.1 gives each file its own connection, so a retry never reuses a stalled one.
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout: connectTimeout,
			IdleConnTimeout:     30 * time.Second,
			MaxIdleConnsPerHost: parallelFiles,
		},
	}
	return c, nil
}

func hubHome() string {
	userHome, _ := os.UserHomeDir()
	userCache := cmp.Or(pathVariable("XDG_CACHE_HOME"), under(userHome, ".cache"))
	return cmp.Or(pathVariable("HF_HOME"), under(userCache, "huggingface"))
}

// under joins a name to a folder, and keeps an unknown folder unknown.
func under(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

var variableReference = regexp.MustCompile(`\$(\w+|\{[^}]*\})`)

// pathVariable expands a leading ~ and then those variables that are set, as huggingface_hub does.
func pathVariable(name string) string {
	value := os.Getenv(name)
	if value == "~" || strings.HasPrefix(value, "~/") {
		userHome, _ := os.UserHomeDir()
		value = under(userHome, value[1:])
	}
	return variableReference.ReplaceAllStringFunc(value, func(reference string) string {
		if expanded, set := os.LookupEnv(strings.Trim(reference, "${}")); set {
			return expanded
		}
		return reference
	})
}

func isTrue(name string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv(name)))
}

func secondsVariable(name string, fallback time.Duration) (time.Duration, error) {
	value := os.Getenv(name)
	if value == "" {
		return fallback, nil
	}
	seconds, err := strconv.ParseInt(value, 10, 64)
	if err != nil || seconds <= 0 {
		return 0, failure.Input("%s is %q; set it to a whole number of seconds above 0, or unset it", name, value)
	}
	return time.Duration(min(seconds, int64(maxTimeout/time.Second))) * time.Second, nil
}
