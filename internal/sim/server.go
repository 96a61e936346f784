package sim

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/internal/failure"
)

// simulatedHeader is on every response. It holds the card's NVML name, or "fixed timings".
const simulatedHeader = "X-Servebench-Simulated"

const owner = "servebench-sim"

// engine decides when tokens appear.
type engine interface {
	// generate returns when the job is done or has lost its place. Unless reached
	// is nil, it is told each new length of the longest choice.
	generate(ctx context.Context, j job, reached func(position int) error) error
	load() load
}

// Server is a simulated inference server. Under testing/synctest, make it inside the bubble.
type Server struct {
	config     Config
	engine     engine
	kvCapacity int
	routes     *http.ServeMux
	life       context.Context
	end        context.CancelFunc
	requests   atomic.Int64
	timings    timings
	// warmAt is when the cold start ends; the first call starts it.
	warmAt func() time.Time
}

// New checks the configuration and returns a server that is ready. Its errors are failure.Input.
func New(config Config) (*Server, error) {
	config, err := config.resolved()
	if err != nil {
		return nil, err
	}
	prices := costs{kvCapacity: math.MaxInt}
	if !config.fixedTimings() {
		if prices, err = newCosts(config, constantsFor(config.Card.Name)); err != nil {
			return nil, err
		}
	}
	if config.MaxModelLen > prices.kvCapacity {
		return nil, failure.Input("a context of %d tokens does not fit the KV cache, which holds %d on %d x %s: shorten it, or use more or larger GPUs",
			config.MaxModelLen, prices.kvCapacity, config.CardCount, config.Card.Name)
	}
	config.MaxModelLen = cmp.Or(config.MaxModelLen, min(defaultMaxModelLen, prices.kvCapacity))

	s := &Server{config: config, kvCapacity: prices.kvCapacity, routes: http.NewServeMux()}
	s.timings.speed = max(config.Speed, 1)
	s.warmAt = sync.OnceValue(func() time.Time { return time.Now().Add(config.wall(config.ColdStart)) })
	s.life, s.end = context.WithCancel(context.Background())
	if config.fixedTimings() {
		s.engine = newFixedEngine(config)
	} else {
		cards := newCardEngine(s.life, prices, config)
		s.engine = cards
		s.routes.HandleFunc("GET "+DCGMPath, func(w http.ResponseWriter, _ *http.Request) { s.serveDCGM(w, cards.board()) })
	}
	s.routes.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	s.routes.HandleFunc("GET /version", serveVersion)
	s.routes.HandleFunc("GET /metrics", s.serveMetrics)
	s.routes.HandleFunc("GET /v1/models", s.serveModels)
	s.routes.Handle("GET /v1/models/{name...}", handler(s.serveModelReady))
	s.routes.Handle("POST /v1/models/{name...}", handler(s.servePredict))
	s.routes.Handle("POST /v1/completions", handler(s.serveCompletion))
	s.routes.Handle("POST /v1/chat/completions", handler(s.serveChat))
	s.routes.Handle("POST /v1/responses", s.serveTyped(responsesAPI))
	s.routes.Handle("POST /v1/messages", s.serveTyped(messagesAPI))
	s.routes.Handle("POST /v1/embeddings", s.servePooled(embeddingsAPI))
	s.routes.Handle("POST /v1/rerank", s.servePooled(rerankAPI))
	s.routes.Handle("POST /rerank", s.servePooled(rerankAPI))
	s.routes.Handle("POST /tokenize", handler(s.serveTokenize))
	return s, nil
}

// Close breaks off the requests in flight. Later ones get HTTP 503.
func (s *Server) Close() { s.end() }

// Hardware is the card's NVML name, or "fixed timings".
func (s *Server) Hardware() string {
	if s.config.fixedTimings() {
		return "fixed timings"
	}
	return cmp.Or(s.config.Card.NVMLName, s.config.Card.Name, "unnamed card")
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(simulatedHeader, s.Hardware())
	switch {
	case s.life.Err() != nil:
		refuse(http.StatusServiceUnavailable, "The simulator has shut down.").write(w)
	case !s.authorized(r):
		refuse(http.StatusUnauthorized, "The API key is missing or wrong.").write(w)
	default:
		s.routes.ServeHTTP(w, r)
	}
}

// authorized guards only /v1, as vLLM does.
func (s *Server) authorized(r *http.Request) bool {
	if s.config.APIKey == "" || !strings.HasPrefix(r.URL.Path, "/v1") {
		return true
	}
	holds := func(header, value string) bool {
		return subtle.ConstantTimeCompare([]byte(r.Header.Get(header)), []byte(value)) == 1
	}
	return holds("Authorization", "Bearer "+s.config.APIKey) || r.URL.Path == "/v1/messages" && holds("X-Api-Key", s.config.APIKey)
}

func serveVersion(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, object{"version": owner})
}

func (s *Server) serveModels(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, object{"object": "list", "data": []object{{
		"id":            s.config.Model,
		"object":        "model",
		"owned_by":      owner,
		"max_model_len": s.config.MaxModelLen,
		"simulated":     object{"card": s.config.Card.Name, "count": s.config.CardCount, "parameters": s.config.Parameters},
	}}})
}

func (s *Server) serveModelReady(w http.ResponseWriter, r *http.Request) *refusal {
	if refused := s.checkModel(r.PathValue("name")); refused != nil {
		return refused
	}
	writeJSON(w, http.StatusOK, object{"name": s.config.Model, "ready": true})
	return nil
}

func (s *Server) checkModel(name string) *refusal {
	if name != "" && name != s.config.Model {
		return refuse(http.StatusNotFound, "The model %.200q does not exist. This server has %q.", name, s.config.Model)
	}
	return nil
}

// handler either replies or returns the reason why not.
type handler func(http.ResponseWriter, *http.Request) *refusal

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if refused := h(w, r); refused != nil {
		refused.write(w)
	}
}

// refusal is the API's error object.
type refusal struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    int     `json:"code"`
}

func refuse(status int, format string, args ...any) *refusal {
	kind := strings.TrimSuffix(strings.ReplaceAll(http.StatusText(status), " ", ""), "Error") + "Error"
	return &refusal{Message: fmt.Sprintf(format, args...), Type: kind, Code: status}
}

func (r *refusal) write(w http.ResponseWriter) { writeJSON(w, r.Code, object{"error": r}) }

type object = map[string]any

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(body)) // It fails only when the client has left.
}

// encode is for this package's own values, which always have a JSON form.
func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
