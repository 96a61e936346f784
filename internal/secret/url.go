package secret

import "net/url"

// PublicURL is an address as a record or a message may show it.
func PublicURL(raw string) string { return new(Finder).URL(BareURL(raw)) }

// BareURL keeps the whole path, and so still reaches its server.
func BareURL(raw string) string {
	parsed, err := url.Parse(raw)
	if err != nil {
		return ""
	}
	parsed.User, parsed.RawQuery, parsed.Fragment = nil, "", ""
	return parsed.String()
}
