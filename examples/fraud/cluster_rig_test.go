package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/adminapi"
	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
)

// asProgram makes the test binary run the service.
const asProgram = "FRAUD_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

const (
	waitLimit = time.Minute
	// The client sends a payment at each tick. No two are alike.
	tick  = 5 * time.Millisecond
	cards = 64
)

// A cluster is three processes of the service with the default settings, their scorer, and a client.
type cluster struct {
	t         testing.TB
	web       [3]string
	commands  [3]func() child.Command
	processes [3]*child.Process
	client    *http.Client

	mu sync.Mutex
	// scorings has the idempotency keys with which the scorer was asked about each payment.
	scorings  map[payment]map[string]int
	decisions map[int]decision
	// answeredAt is when the last answer came, and longestGap the longest time between two.
	answeredAt time.Time
	longestGap time.Duration
}

func startCluster(t testing.TB) *cluster {
	c := &cluster{t: t, scorings: map[payment]map[string]int{}, decisions: map[int]decision{}}
	c.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	t.Cleanup(c.client.CloseIdleConnections)
	scorer := httptest.NewServer(http.HandlerFunc(c.score))
	t.Cleanup(scorer.Close)
	state, log := t.TempDir(), childtest.Log(t, 16<<10)
	peers := []string{childtest.Address(t), childtest.Address(t), childtest.Address(t)}
	for i := range c.commands {
		c.web[i] = childtest.Address(t)
		c.commands[i] = func() child.Command {
			cmd := child.Self("-listen", c.web[i], "-scorer", scorer.URL, "-set", fmt.Sprint("worker.name=", i), "-set", "state.dir="+state,
				"-set", "cluster.listen="+peers[i], "-set", "cluster.peers="+strings.Join(peers, ","))
			cmd.Env, cmd.Stderr = []string{asProgram + "=1"}, log
			return cmd
		}
		c.start(i)
	}
	c.awaitHealed()
	return c
}

func (c *cluster) start(i int) { c.processes[i] = childtest.Start(c.t, c.commands[i]()) }

// score refuses a third of the payments, at random.
func (c *cluster) score(w http.ResponseWriter, r *http.Request) {
	p, err := readPayment(w, r)
	if err != nil {
		return // The process has died.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.scorings[p] == nil {
		c.scorings[p] = map[string]int{}
	}
	c.scorings[p][r.Header.Get("Idempotency-Key")]++
	writeJSON(w, rand.Float64()*1.2)
}

func ask[T any](ctx context.Context, c *cluster, process int, method, path, key string, body []byte) (answer T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+c.web[process]+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Idempotency-Key", key)
	response, err := c.client.Do(request)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return answer, errors.New(response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}

func paymentOf(number int) payment {
	return payment{fmt.Sprint("card", number%cards), int64(number/cards + 1)}
}

// pay tries one process after another, as a load balancer would, and gives each more time than the last.
func (c *cluster) pay(number int) (d decision, err error) {
	body, _ := json.Marshal(paymentOf(number))
	for attempt, deadline := 0, time.Now().Add(waitLimit); time.Now().Before(deadline); attempt++ {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Duration(attempt+1)*250*time.Millisecond)
		d, err = ask[decision](ctx, c, (number+attempt)%3, http.MethodPost, "/payments", strconv.Itoa(number), body)
		cancel()
		if err == nil || c.t.Context().Err() != nil {
			break
		}
	}
	return d, err
}

// load pays on a schedule that waits for no answer. stop returns when all payments have theirs.
func (c *cluster) load() (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var paying sync.WaitGroup
	paying.Go(func() {
		for number, ticks := 0, time.Tick(tick); ctx.Err() == nil; number++ {
			<-ticks
			paying.Go(func() {
				if d, err := c.pay(number); assert.NoError(c.t, err) {
					c.answered(number, d)
				}
			})
		}
	})
	stop = func() { cancel(); paying.Wait() }
	c.t.Cleanup(stop)
	return stop
}

func (c *cluster) answered(number int, d decision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.answeredAt.IsZero() {
		c.longestGap = max(c.longestGap, time.Since(c.answeredAt))
	}
	c.decisions[number], c.answeredAt = d, time.Now()
}

func (c *cluster) await(what string, holds func() bool) {
	c.t.Helper()
	require.Eventually(c.t, holds, waitLimit, 20*time.Millisecond, what)
}

func (c *cluster) awaitAnswers(more int) {
	count := func() int {
		c.mu.Lock()
		defer c.mu.Unlock()
		return len(c.decisions)
	}
	wanted := count() + more
	c.await("answers", func() bool { return count() >= wanted })
}

// status is empty if the process does not answer.
func (c *cluster) status(process int) adminapi.Status {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
	defer cancel()
	status, _ := adminapi.Client{URL: "http://" + c.web[process] + "/reprise", HTTP: c.client}.Status(ctx, "fraud")
	return status
}

// awaitHealed waits until all three processes have tasks, each with a standby, and a checkpoint has followed.
func (c *cluster) awaitHealed() {
	var since adminapi.Status
	c.await("three workers", func() bool {
		now, busy, settled := c.status(0), map[string]bool{}, true
		for _, chain := range now.Chains {
			for _, task := range chain.Tasks {
				busy[task.Worker], settled = true, settled && task.Live && len(task.Standbys) == 1
			}
		}
		if !settled || len(busy) < 3 || now.Term != since.Term || now.Handovers != since.Handovers {
			since = now
		}
		return now.Checkpoints > since.Checkpoints
	})
}

// disturb returns the client's longest gap from a signal until the job has answered again for a while.
// It then brings the process back.
func (c *cluster) disturb(process int, signal syscall.Signal) (gap time.Duration) {
	c.takeGap()
	require.NoError(c.t, c.processes[process].Signal(signal))
	c.awaitAnswers(100)
	gap = c.takeGap()
	if signal == syscall.SIGSTOP {
		require.NoError(c.t, c.processes[process].Signal(syscall.SIGCONT))
	} else if signal != 0 {
		c.processes[process].Wait()
		c.start(process)
	}
	c.awaitHealed()
	return gap
}

func (c *cluster) takeGap() (longest time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	longest, c.longestGap = c.longestGap, 0
	return longest
}
