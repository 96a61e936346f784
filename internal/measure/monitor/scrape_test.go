package monitor

import (
	"net/http"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/servebench/servebench/internal/dev/testbed"
)

// firstAsked gives the address and Authorization header of each request in a monitor's first moment.
func firstAsked(t *testing.T, options Options, answer http.Handler) (asked []string) {
	synctest.Test(t, func(t *testing.T) {
		options.dial = testbed.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			asked = append(asked, r.Host+r.RequestURI+" "+r.Header.Get("Authorization"))
			answer.ServeHTTP(w, r)
		}))
		start(t, options)
		synctest.Wait()
	})
	return asked
}

func TestMetricsAreFoundFromEverySpellingOfTheURL(t *testing.T) {
	for url, want := range map[string]string{
		"http://s":                           "s/metrics Bearer key",
		"http://s/v1/":                       "s/metrics Bearer key",
		"http://s/v1/chat/completions":       "s/metrics Bearer key",
		"http://s/team/v1/completions":       "s/team/metrics Bearer key",
		"http://s/v1/models/acme/m:predict":  "s/metrics Bearer key",
		"http://s/openai/v1?api-version=1":   "s/openai/metrics?api-version=1 Bearer key",
		"http://Aladdin:open%20sesame@s/v1/": "s/metrics Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==", // RFC 7617
	} {
		if asked := firstAsked(t, Options{MetricsURLs: []string{url}, APIKeys: map[string]string{url: "key"}}, http.NotFoundHandler()); !slices.Equal(asked, []string{want}) {
			t.Errorf("%s: asked %q, want %q", url, asked, want)
		}
	}
}

func TestARedirectTakesNoKeyToAnotherHost(t *testing.T) {
	for want, options := range map[string]Options{
		"engine/metrics Bearer key":          {MetricsURLs: []string{"http://engine"}, APIKeys: map[string]string{"http://engine": "key"}},
		"engine/metrics Token own":           {MetricsURLs: []string{"http://engine"}, APIKeys: map[string]string{"http://engine": "key"}, Headers: http.Header{"authorization": {"Token own"}}},
		"node/metrics?key=secret Basic dTpw": {DCGMURL: "http://u:p@node?key=secret"},
		"exporter/metrics ":                  {DCGMURL: "http://exporter", APIKeys: map[string]string{"http://exporter": "key"}, Headers: http.Header{"Authorization": {"Token own"}}},
	} {
		for _, status := range []int{301, 302, 303, 307, 308} {
			// Every host's name leads to this one handler, so a redirect that was followed would show.
			if asked := firstAsked(t, options, http.RedirectHandler("http://elsewhere/metrics", status)); !slices.Equal(asked, []string{want}) {
				t.Errorf("HTTP %d: asked %q, want only %q", status, asked, want)
			}
		}
	}
}
