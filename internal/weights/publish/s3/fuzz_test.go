package s3

import (
	"encoding/xml"
	"strings"
	"testing"
	"unicode"

	"github.com/minio/minio-go/v7"
)

// minio-go parses the store's answers; what is ours is which of their words reach the user.
func FuzzARefusalIsOneShortPlainLine(f *testing.F) {
	f.Add(uint16(403), `<Error><Code>SignatureDoesNotMatch</Code></Error>`)
	f.Add(uint16(301), `<Error><Code>PermanentRedirect</Code><Region>eu-west-1</Region></Error>`)
	f.Add(uint16(500), "<Error><Code>Slow\nDown</Code></Error>")
	f.Fuzz(func(t *testing.T, status uint16, body string) {
		var answer minio.ErrorResponse
		_ = xml.Unmarshal([]byte(body), &answer)
		answer.StatusCode, answer.Message = int(status), "echoed key=hunter2"
		text := new(Client).explain(answer).Error()
		if len(text) > 250 || strings.ContainsFunc(text, unicode.IsControl) || strings.Contains(text, answer.Message) {
			t.Errorf("%q", text)
		}
	})
}
