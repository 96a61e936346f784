package secret

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"
)

const (
	openAIVariable = "OPENAI_API_KEY"
	benchVariable  = "BENCH_API_KEY"
)

// APIKey is the key for one server.
type APIKey struct {
	// Value is empty if there is none.
	Value string
	// Variable is where it came from, or else the one to set.
	Variable string
	// Withheld says that OPENAI_API_KEY is set, and is not for this server.
	Withheld bool
}

// KeyFor chooses the key for the server at an address. OPENAI_API_KEY is often set for other programs,
// so it goes only where those would send it, and to this machine.
func KeyFor(address string, getenv func(string) string) APIKey {
	openAI := strings.TrimSpace(getenv(openAIVariable))
	if openAI != "" && takesOpenAIKey(address, getenv("OPENAI_BASE_URL")) {
		return APIKey{Value: openAI, Variable: openAIVariable}
	}
	return APIKey{Value: strings.TrimSpace(getenv(benchVariable)), Variable: benchVariable, Withheld: openAI != ""}
}

func takesOpenAIKey(address, baseURL string) bool {
	server, host := origin(address)
	openAI, _ := origin("https://api.openai.com")
	base, _ := origin(baseURL)
	// These are the spellings of loopback that no proxy is used for.
	ip, _ := netip.ParseAddr(host)
	return server != "" && (host == "localhost" || ip.IsLoopback() && ip.Zone() == "" || server == openAI || server == base)
}

// origin is the scheme, host and port, or "" for what is no URL.
func origin(address string) (origin, host string) {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || parsed.Hostname() == "" {
		return "", ""
	}
	port := cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme])
	return parsed.Scheme + "://" + strings.ToLower(parsed.Hostname()) + ":" + port, parsed.Hostname()
}
