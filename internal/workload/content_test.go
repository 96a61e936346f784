package workload

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"image"
	"image/jpeg"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

var chatServer = SourceOptions{Chat: true, Vocabulary: wordServer.Vocabulary}

func imagesIn(t *testing.T, request loadgen.Request) (images []string) {
	t.Helper()
	for _, message := range request.WholeMessages() {
		for _, found := range regexp.MustCompile(`"data:image/jpeg;base64,([^"]*)"`).FindAllStringSubmatch(message.JSON, -1) {
			if _, err := jpeg.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(found[1]))); err != nil {
				t.Fatal(err)
			}
			images = append(images, found[1])
		}
	}
	return images
}

func TestImagesRepeatOnlyInAConversationOrWhenAsked(t *testing.T) {
	for reuse, want := range map[bool]int{false: 2 * 2 * 3 * 2, true: 3 * 2} {
		seen := map[string]bool{}
		for salt := range uint64(2) {
			content := ContentSpec{Images: 2, ImageWidth: 64, ImageHeight: 64}
			_, source := start(t, Spec{InputTokens: 20, OutputTokens: 1, Turns: 2, Salt: salt, ReusePrompts: reuse, Content: content}, chatServer)
			for i := range 6 {
				request := source(fmt.Sprint("point", i/3), i%3)
				next, _ := request.Next("Yes.")
				images := imagesIn(t, request)
				if len(images) != 2 || fmt.Sprint(images) != fmt.Sprint(imagesIn(t, next)) {
					t.Fatalf("the first turn has %d images, or the second has others", len(images))
				}
				seen[images[0]], seen[images[1]] = true, true
			}
		}
		if len(seen) != want {
			t.Errorf("with reuse %t there were %d different images, want %d", reuse, len(seen), want)
		}
	}
}

func TestARowKeepsItsImageBesideSyntheticOnes(t *testing.T) {
	spec := Spec{InputTokens: 99, OutputTokens: 4, Content: ContentSpec{Images: 1, ImageWidth: 64, ImageHeight: 64}}
	spec.Dataset = save(t, `{"messages": [{"role": "user", "content": [`+pixelPart+`, {"type": "text", "text": "Say ;base64,x\""}]}]}`)
	w, bodies := sent(t, spec, loadgen.Options{})
	if !regexp.MustCompile(regexp.QuoteMeta(strings.TrimRight(pixel, "=")) + `\w*".*Say ;base64,x\\"".*"data:image/jpeg;base64,/9j/`).MatchString(bodies[0]) {
		t.Errorf("the body is %.600s", bodies[0])
	}
	wantNote(t, w, "Their pixels repeat")
}

func TestARowsImageIsAnotherFileInEachConversation(t *testing.T) {
	var file bytes.Buffer
	if err := jpeg.Encode(&file, image.NewGray(image.Rect(0, 0, 8, 8)), nil); err != nil {
		t.Fatal(err)
	}
	// Three lengths give each padding. pandas escapes slashes.
	for range 3 {
		file.WriteByte(1)
		written := strings.ReplaceAll(base64.StdEncoding.EncodeToString(file.Bytes()), "/", `\/`)
		dataset := save(t, `{"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/jpeg;base64,`+written+`"}}]},`+
			`{"role": "assistant", "content": "Grey."}, {"role": "user", "content": "Sure?"}]}`)
		seen := map[string]bool{}
		for salt := range uint64(2) {
			_, source := start(t, Spec{InputTokens: 99, OutputTokens: 1, Turns: 2, Salt: salt, Dataset: dataset}, chatServer)
			for i := range 6 {
				request := source(fmt.Sprint("point", i/3), i%3)
				next, _ := request.Next("Yes.")
				sent := imagesIn(t, request)[0]
				if data, err := base64.StdEncoding.Strict().DecodeString(sent); err != nil || !bytes.HasPrefix(data, file.Bytes()) || sent != imagesIn(t, next)[0] {
					t.Fatalf("the image is not the row's, or changes within its conversation (%v)", err)
				}
				seen[sent] = true
			}
		}
		if len(seen) != 12 {
			t.Errorf("12 conversations had %d different files", len(seen))
		}
	}
}

func TestLinkedImagesAreSaidToRepeat(t *testing.T) {
	w, _ := start(t, Spec{InputTokens: 99, OutputTokens: 1, Dataset: save(t, `{"prompt": "A", "image": "https://example.com/a.png"}`)}, chatServer)
	wantNote(t, w, "the same 1 linked images, sounds or videos are sent at every point")
}

func TestRowsAndExtraFieldsReplaceTheSettings(t *testing.T) {
	spec := Spec{InputTokens: 99, OutputTokens: 4, ReusePrompts: true, Content: ContentSpec{Tools: `[{"name":"clock"}]`, ToolChoice: "required"}}
	spec.Dataset = save(t, `{"prompt": "A"}`+"\n"+`{"prompt": "B", "tools": [`+ferryTool+`]}`)
	_, bodies := sent(t, spec, loadgen.Options{})
	sameBodies(t, bodies,
		body(`"tool_choice": "required", "tools": [{"type": "function", "function": {"name": "clock"}}],`, says("user", "A")),
		body(`"tool_choice": "required", "tools": [`+ferryTool+`],`, says("user", "B")))

	spec.Content.ExtraBody = map[string]any{"tool_choice": nil}
	_, source := start(t, spec, chatServer)
	for i := range 2 {
		request, want := source("s", i), results.UnwantedCall
		if request.Messages[0].Content == "A" {
			want = results.ValidCall
		}
		if got := request.Content.Judge([]results.Output{{ToolCalls: []results.ToolCall{{Name: "clock"}}}}); got != want {
			t.Errorf("row %s: the call is %s, want %s", request.Messages[0].Content, got, want)
		}
		if got := request.Content.Judge([]results.Output{{Text: "No."}}); got != results.NoCall {
			t.Errorf("without a tool_choice, text is %s", got)
		}
	}
}

func TestARowWhoseSchemaCannotBeReadIsNamed(t *testing.T) {
	file := save(t, `{"prompt": "A"}`+"\n"+`{"prompt": "B", "tools": [{"name": "f", "parameters": {"type": "dict"}}]}`)
	w, _ := start(t, Spec{InputTokens: 99, OutputTokens: 4, Dataset: file}, chatServer)
	wantNote(t, w, `input:2: the schema of the tool "f" is not a valid JSON schema`)
}

func TestARowThatServersRefuseIsRefused(t *testing.T) {
	for row, want := range map[string]string{
		`"tools": "x"`:                          "tools must be a list",
		`"response_format": 3`:                  "response_format must be an object",
		`"response_format": {"type": "object"}`: "response_format must be an object",
		`"tools": [{"name": "f", "parameters": {"type": "dict"}}], "tool_choice": {"type": "function", "function": {"name": "g"}}`: `tool_choice names "g"`,
	} {
		_, err := Load(Spec{InputTokens: 99, OutputTokens: 4, Dataset: save(t, `{"prompt": "A"}`+"\n"+`{"prompt": "B", `+row+`}`)})
		if err == nil || !strings.Contains(err.Error(), "input:2: "+want) {
			t.Errorf("%s: %v", row, err)
		}
	}
}

// instantServer answers each write at once, so that a benchmark times the client alone.
type instantServer struct {
	net.Conn
	replies chan string
}

func (s instantServer) Write(request []byte) (int, error) {
	const reply = `{"choices":[{"message":{"content":"a"},"finish_reason":"stop"}]}`
	s.replies <- fmt.Sprintf("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(reply), reply)
	return len(request), nil
}

func (s instantServer) Read(into []byte) (int, error)   { return copy(into, <-s.replies), nil }
func (s instantServer) Close() error                    { return nil }
func (s instantServer) SetReadDeadline(time.Time) error { return nil }

// BenchmarkImages times a request from its source to the socket, with images that are all new.
func BenchmarkImages(b *testing.B) {
	for _, images := range []int{0, 1, 8} {
		b.Run(fmt.Sprint(images, "x1024x768"), func(b *testing.B) {
			w, _ := Load(Spec{InputTokens: 128, OutputTokens: 1, Content: ContentSpec{Images: images, ImageWidth: 1024, ImageHeight: 768}})
			source, _ := w.Source(b.Context(), chatServer)
			client, _ := loadgen.NewClient(loadgen.Options{URL: "http://server", API: loadgen.Chat, Dial: func(context.Context, string, string) (net.Conn, error) {
				return instantServer{replies: make(chan string, 1)}, nil
			}})
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if reply := client.Send(b.Context(), source("s", i)); !reply.Sample.OK() {
					b.Fatal(reply.Sample.Detail)
				}
			}
		})
	}
}
