package secret

import (
	"strings"
	"testing"
)

func TestCommandLineOfBench(t *testing.T) {
	for given, want := range map[string]string{
		"--url|https://me:pw@host/v1,http://you:pw@other":                                    "--url|https://REDACTED@host/v1,http://REDACTED@other",
		"--candidate=http://host?token=abc&x=1":                                              "--candidate=http://host?token=REDACTED&x=1",
		"--header|Authorization: Bearer a|--header=X=b|-h":                                   "--header|Authorization:REDACTED|--header=X=REDACTED|-h",
		"--set|deploy.env.HF_TOKEN=abc":                                                      "--set|deploy.env.HF_TOKEN=REDACTED",
		"--set=deploy.args=[--api-key, abc, --eager]":                                        "--set=deploy.args=[--api-key, REDACTED, --eager]",
		"--set|workload={headers: {Cookie: abc}, seed: 1}":                                   "--set|workload={headers: {Cookie: REDACTED}, seed: 1}",
		"--set|variants={a: {deploy.env.API_KEY: abc}}":                                      "--set|variants={a: {deploy.env.API_KEY: REDACTED}}",
		`--extra-body|{"user": {"password": "a\"b"}}`:                                        `--extra-body|{"user": {"password": REDACTED}}`,
		`--extra-body|{"max_tokens": 3}|--set|sweep.batch_sizes=1,2|--output-tokens|5|--set`: "",
	} {
		if want == "" {
			want = given
		}
		if got := strings.Join(new(Finder).CommandLine(strings.Split(given, "|")), "|"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
