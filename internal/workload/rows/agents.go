package rows

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/internal/io/textfile/records"
)

const (
	maxAgentDepth = 8
	maxAgentTime  = 365 * 24 * time.Hour
)

// AgentCall is one request of an agent or of one of its sub-agents.
type AgentCall struct {
	// It starts a Pause after the earlier calls in After have ended.
	After         []int
	Pause         time.Duration
	Input, Output int
	Blocks        []int64
}

// AgentSession is one recorded session. Its Blocks mean nothing in another.
type AgentSession struct {
	Calls       []AgentCall
	BlockTokens int
}

var listsRequests = regexp.MustCompile(`^[\s\[]*\{(?s:.*?)"requests"\s*:\s*\[`)

// HoldsAgents tells a folder or file of agent sessions from a trace of request times. It takes nothing from a pipe.
func HoldsAgents(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return err == nil && info.IsDir()
	}
	file, err := textfile.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 64<<10)) // whoever reads the whole file reports its faults
	return listsRequests.Match(head)
}

// AgentFiles lists a folder's .json files and its JSON lines of sessions, by name, or else the path itself.
func AgentFiles(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{filepath.Clean(path)}, err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		name := strings.TrimSuffix(strings.ToLower(entry.Name()), ".gz")
		file, ext := filepath.Join(path, entry.Name()), filepath.Ext(name)
		if !strings.HasPrefix(name, ".") && !entry.IsDir() && (ext == ".json" || ext == ".jsonl" && HoldsAgents(file)) {
			files = append(files, file)
		}
	}
	if err == nil && len(files) == 0 {
		err = errors.New("the folder has no .json or .jsonl file of agent sessions; give any other trace as a file")
	}
	if err != nil {
		return nil, &textfile.Error{Path: path, Err: err}
	}
	return files, nil
}

// ReadAgents visits each session of a file or folder, and keeps none.
func ReadAgents(path string, visit func(AgentSession)) error {
	files, err := AgentFiles(path)
	if err != nil {
		return err
	}
	calls := 0
	for _, name := range files {
		file, err := records.Open(name)
		if err != nil {
			return err
		}
		in := records.NewInput(name, file)
		if _, err = in.Head(); err == nil {
			err = in.EachObject(func(row records.Object) error {
				session, err := readAgent(in, row)
				if calls += len(session.Calls); calls > in.MaxRows {
					err = fmt.Errorf("the sessions have more than the limit of %d requests; use some of them", in.MaxRows)
				}
				if err != nil {
					return in.Fault(row.Line, err)
				}
				visit(session)
				return nil
			})
		}
		if _ = file.Close(); err != nil {
			return err
		}
	}
	if calls == 0 {
		return &textfile.Error{Path: path, Err: errors.New("holds no agent session; check that it is the right file")}
	}
	return nil
}

// agentEntry is a request or a sub-agent, as the file has it. Times are in seconds.
type agentEntry struct {
	Type      string            `json:"type"`
	Status    string            `json:"status"`
	T         *float64          `json:"t"`
	In        *int              `json:"in"`
	Out       *int              `json:"out"`
	Blocks    []int64           `json:"hash_ids"`
	APITime   *float64          `json:"api_time"`
	ThinkTime *float64          `json:"think_time"`
	Requests  []json.RawMessage `json:"requests"`
}

func readAgent(in *records.Input, row records.Object) (session AgentSession, err error) {
	var head struct {
		BlockSize int    `json:"block_size"`
		Scope     string `json:"hash_id_scope"`
		Requests  []json.RawMessage
	}
	switch err := in.Decode(row, &head); {
	case err != nil:
		return session, err
	case head.Requests == nil:
		return session, errors.New(`not an agent session, since it has no "requests"; keep other files and rows apart from the sessions`)
	case head.BlockSize < 1 || head.BlockSize > maxTokens:
		return session, fmt.Errorf(`"block_size" must be from 1 to %d; give the tokens that one of the hash_ids stands for`, maxTokens)
	case head.Scope != "" && head.Scope != "local":
		return session, fmt.Errorf(`"hash_id_scope" is %.40q, and each replay gets text of its own; set it to "local"`, head.Scope)
	}
	session.BlockTokens = head.BlockSize
	if _, err = session.add(head.Requests, "", 0, turn{}); err == nil && len(session.Calls) == 0 {
		err = errors.New("the session has no request; remove it")
	}
	return session, err
}

// turn is what an agent's next request waits for, and when that ended in the recording.
type turn struct {
	after []int
	end   time.Duration
	// unsure says that end is only the last request's start, since its duration was not recorded.
	unsure bool
}

// add appends one agent's calls, and returns its last turn. A sub-agent was spawned at a time of its parent's.
func (s *AgentSession) add(entries []json.RawMessage, place string, spawned time.Duration, last turn) (turn, error) {
	if strings.Count(place, ".") > maxAgentDepth {
		return last, fmt.Errorf("%srequests: sub-agents nest deeper than the limit of %d; flatten them", place, maxAgentDepth)
	}
	// Sub-agents in a row all follow last, and the next request follows joined, which includes them.
	joined, origin := last, time.Duration(0)
	for i, text := range entries {
		here := fmt.Sprintf("%srequests[%d]", place, i)
		entry, err := s.parse(text)
		if err != nil {
			return last, fmt.Errorf("%s: %w", here, err)
		}
		// Some recorders count a sub-agent's times from its own start.
		if i == 0 && duration(entry.T) < spawned-time.Millisecond {
			origin = spawned
		}
		at := origin + duration(entry.T)
		if entry.Type == "subagent" {
			own, err := s.add(entry.Requests, here+".", at, last)
			if err != nil {
				return last, err
			}
			if entry.Status != "async_launched" {
				joined = turn{after: slices.Concat(joined.after, own.after), end: max(joined.end, own.end), unsure: own.unsure}
			}
			continue
		}
		// think_time is rounded, and goes on adding up over requests that have no api_time.
		pause := max(at-joined.end, 0)
		if joined.unsure && entry.ThinkTime != nil {
			pause = min(pause, duration(entry.ThinkTime))
		}
		if len(s.Calls) == 0 {
			pause = 0
		}
		after := slices.Compact(slices.Sorted(slices.Values(joined.after)))
		s.Calls = append(s.Calls, AgentCall{After: after, Pause: pause, Input: *entry.In, Output: max(*entry.Out, 1), Blocks: entry.Blocks})
		last = turn{after: []int{len(s.Calls) - 1}, end: at + duration(entry.APITime), unsure: entry.APITime == nil}
		joined = last
	}
	return joined, nil
}

func (s *AgentSession) parse(text []byte) (entry agentEntry, err error) {
	if err := json.Unmarshal(text, &entry); err != nil {
		return entry, fmt.Errorf("%w; correct it", textfile.PlainJSONError(err))
	}
	for i, seconds := range []*float64{entry.T, entry.APITime, entry.ThinkTime} {
		if seconds != nil && (*seconds < 0 || *seconds > maxAgentTime.Seconds()) {
			return entry, fmt.Errorf("%q is %g; give seconds, from 0 to a year", []string{"t", "api_time", "think_time"}[i], *seconds)
		}
	}
	switch {
	case entry.T == nil:
		return entry, errors.New(`"t" is missing; give the seconds since the session began`)
	case entry.Type == "subagent":
		return entry, nil
	case entry.Type != "" && entry.Type != "n" && entry.Type != "s" || entry.Requests != nil:
		return entry, fmt.Errorf(`"type" is %.40q; use "n" or "s" for a request, and "subagent" for an entry that has "requests"`, entry.Type)
	case entry.In == nil || entry.Out == nil:
		return entry, errors.New(`"in" or "out" is missing; give the tokens of the prompt and of the reply`)
	case *entry.In < 1 || *entry.In > maxTokens || *entry.Out < 0 || *entry.Out > maxTokens:
		return entry, fmt.Errorf(`"in" is %d and "out" is %d; give 1 to %d tokens`, *entry.In, *entry.Out, maxTokens)
	case len(entry.Blocks) > *entry.In/s.BlockTokens+1:
		return entry, fmt.Errorf(`%d hash_ids of %d tokens each are more than the prompt's %d tokens; correct them, or "block_size"`, len(entry.Blocks), s.BlockTokens, *entry.In)
	}
	return entry, nil
}

func duration(seconds *float64) time.Duration {
	if seconds == nil {
		return 0
	}
	return time.Duration(*seconds * float64(time.Second)).Round(time.Microsecond)
}
