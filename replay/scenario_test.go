package replay_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/replay"
)

var update = flag.Bool("update", false, "rewrite the scenarios with what happens now; then review the difference")

// TestScenarios plays the files in testdata. A line is an event, and the indented lines below
// it are what follows from that.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			require.NoError(t, err)
			s := &scenario{t: t}
			for line := range strings.Lines(string(want)) {
				s.play(line)
			}
			if *update {
				require.NoError(t, os.WriteFile(file, []byte(s.out.String()), 0o644))
			}
			assert.Equal(t, string(want), s.out.String())
		})
	}
}

type scenario struct {
	t       *testing.T
	out     strings.Builder
	now     time.Duration
	worker  replay.Recoveries
	session *replay.Session
	turn    causallog.Determinant
	// args has the present event's words, as key=value or as a bare key.
	args map[string]string
}

func (s *scenario) play(line string) {
	if strings.HasPrefix(line, " ") {
		return
	}
	s.out.WriteString(line)
	words := strings.Fields(line)
	if len(words) == 0 || words[0] == "#" {
		return
	}
	s.args = map[string]string{}
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		s.args[key] = value
	}
	if !s.playWorker(words[0]) {
		s.playSession(words[0])
	}
}

func (s *scenario) say(format string, args ...any) { fmt.Fprintf(&s.out, "    "+format+"\n", args...) }

func (s *scenario) has(key string) bool {
	_, found := s.args[key]
	return found
}

func (s *scenario) list(key string) []string {
	return strings.FieldsFunc(s.args[key], func(r rune) bool { return r == ',' })
}

func (s *scenario) parse(text string) int {
	n, err := strconv.Atoi(cmp.Or(text, "0"))
	require.NoError(s.t, err)
	return n
}

func (s *scenario) number(key string) uint64 { return uint64(s.parse(s.args[key])) }
func (s *scenario) millis(key string) time.Duration {
	return time.Duration(s.number(key)) * time.Millisecond
}

// Workers have a letter for a name.
func (s *scenario) request() replay.Request {
	request := replay.Request{Peer: replay.Worker(s.args["by"][0]), View: s.number("view")}
	for _, task := range s.list("tasks") {
		request.Tasks = append(request.Tasks, s.parse(task))
	}
	return request
}

func (s *scenario) playWorker(event string) (known bool) {
	id := replay.Incarnation{Task: int(s.number("task")), Number: s.number("incarnation")}
	switch m := &s.worker; event {
	case "adopted":
		var survivors []replay.Worker
		for _, name := range s.list("survivors") {
			survivors = append(survivors, replay.Worker(name[0]))
		}
		m.Adopted(s.number("view"), survivors)
	case "assigned":
		m.Assigned(id, replay.Needs{Log: s.has("log"), Journals: s.has("journals"), NotBefore: s.millis("not-before")})
	case "restored":
		m.Restored(id)
	case "connected":
		m.Connected(replay.Worker(s.args["to"][0]))
	case "answered":
		m.Answered(s.request())
	case "asked":
		m.Asked(s.request())
	case "stopped":
		m.Stopped(id)
	case "connectors-closed":
		m.ConnectorsClosed(id)
	case "closed":
		m.Closed(id)
	case "rescaled":
		m.Rescaled()
	case "journals":
		m.JournalsUnread(s.has("unread"))
	case "journals-failed":
		m.JournalsFailed(s.millis("retry"))
	case "time":
		s.now = s.millis("ms")
	default:
		return false
	}
	s.sayEffects(s.worker.Advance(s.now))
	return true
}

func (s *scenario) sayEffects(fx replay.Effects) {
	for _, r := range fx.Ask {
		s.say("ask %c for the logs of %v in view %d", rune(r.Peer), r.Tasks, r.View)
	}
	for _, r := range fx.Answer {
		s.say("send %c the logs of %v in view %d", rune(r.Peer), r.Tasks, r.View)
	}
	if fx.ReadJournals {
		s.say("read the journals")
	}
	for _, task := range fx.Start {
		s.say("start task %d", task)
	}
	for task, phase := range s.worker.Phases() {
		s.say("task %d: %s", task, phase)
	}
	if fx.Wait != math.MaxInt64 {
		s.say("advance again in %s", fx.Wait)
	}
}

func (s *scenario) kind(name string) (kind causallog.Kind) {
	for ; kind.String() != name; kind++ {
		require.Less(s.t, int(kind), math.MaxUint8, "no determinant is called %s", name)
	}
	return kind
}

func (s *scenario) position() encoding.Position {
	return encoding.Position{Next: s.number("next"), Sum: s.number("sum")}
}

func (s *scenario) playSession(event string) {
	var err error
	switch channel := int(s.number("output")); event {
	case "session":
		s.beginSession()
	case "claimed":
		var from uint64
		from, err = s.session.Claimed(channel, replay.Claim{Received: s.position(), Consumed: s.number("consumed")})
		s.say("send from frame %d; %s", from, s.session.Phase())
	case "receiver-away":
		s.session.ReceiverAway(channel)
		s.say("%s", s.session.Phase())
	case "next":
		var found bool
		s.turn, found, err = s.session.Next(int(s.number("inlets")))
		if found {
			s.say("repeat %s %d", s.turn.Kind, s.turn.Index)
		} else if err == nil {
			s.say("%s", s.session.Phase())
		}
	case "put-back":
		s.session.PutBack()
	case "consuming":
		err = s.session.Consuming(s.turn, encoding.Frame{Sequence: s.number("frame"), Checksum: uint32(s.number("checksum"))})
	case "code-asks":
		var d causallog.Determinant
		if d, err = s.session.Ask(s.kind(s.args["for"])); err == nil {
			s.say("the log says %q", d.Data)
		}
	case "produced":
		err = s.session.Produced(channel, s.position())
	default:
		s.t.Fatalf("unknown event %q", event)
	}
	if diverged, ok := errors.AsType[*replay.DivergedError](err); ok {
		s.say("%s has diverged: %s", diverged.Task, diverged.Evidence)
	} else if err != nil {
		s.say("%v", err)
	}
}

// beginSession reads a log such as Input:1:77,Result:yes, with a channel and a checksum, or data.
func (s *scenario) beginSession() {
	cfg := replay.Config{Task: "map", Exact: !s.has("at-least-once"), Shared: !s.has("depth-0")}
	for _, entry := range s.list("log") {
		parts := append(strings.Split(entry, ":"), "", "")
		d := causallog.Determinant{Kind: s.kind(parts[0]), Data: []byte(parts[1])}
		if d.Kind == causallog.Input {
			d = causallog.Determinant{Kind: d.Kind, Index: s.parse(parts[1]), Value: uint64(s.parse(parts[2]))}
		}
		cfg.Log = d.Append(cfg.Log)
	}
	for _, name := range s.list("inputs") {
		cfg.Inputs = append(cfg.Inputs, replay.Channel{Peer: name, At: s.position()})
	}
	for _, name := range s.list("outputs") {
		cfg.Outputs = append(cfg.Outputs, replay.Channel{Peer: name, At: s.position()})
	}
	session, claims, err := replay.NewSession(cfg)
	require.NoError(s.t, err)
	for i, claim := range claims {
		s.say("claim from %s: send from frame %d; the log takes those before %d", cfg.Inputs[i].Peer, claim.Received.Next, claim.Consumed)
	}
	s.session = session
	s.say("%s", session.Phase())
}
