package jobs

import (
	"context"
	secure "crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	oldrand "math/rand"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"sync"
	"time"

	fastjson "github.com/goccy/go-json"
	"github.com/google/uuid"
	"github.com/klauspost/compress/s2"
	"golang.org/x/sync/semaphore"

	"github.com/reprise-stream/reprise/stream"
)

func randomNumbers() {
	shared := rand.New(rand.NewPCG(1, 2))
	stream.FlatMap(numbers, func(n int, emit func(any)) {
		emit(rand.IntN(6))      // want `draws random numbers with rand.IntN; use Context.Rand in a stream.Process \(random\)`
		emit(oldrand.Float64()) // want `rand.Float64`
		emit(secure.Text())     // want `rand.Text`
		emit(shared.IntN(6))    // want `draws random numbers from the captured variable shared`
		emit(uuid.New())        // want `rand.Reader, by way of uuid.New`
		emit(rand.New(rand.NewPCG(uint64(n), 0)).IntN(6))
		emit(uuid.NewSHA1(uuid.NameSpaceURL, nil))
	})
}

func goroutines() {
	stream.Map(numbers, func(n int) int {
		a, b := make(chan int), make(chan int)
		go close(a) // want `starts a goroutine; do the work in line, or in a stream.Call \(goroutine\)`
		var group sync.WaitGroup
		group.Go(func() { close(b) }) // want `starts a goroutine with sync.WaitGroup.Go`
		select {                      // want `lets a select choose`
		case <-a:
			return 1
		case <-b:
			return 2
		}
	})
}

type scorer interface {
	Score(ctx context.Context, n int) (int, error)
}

func requests(client *http.Client, db *sql.DB, conn net.Conn, service scorer, limit *semaphore.Weighted) {
	view := rows.View()
	stream.FlatMap(numbers, func(n int, _ func(int)) {
		http.Get("/")                    // want `uses the network with http.Get; move it into a stream.Call or a LoggedCall \(io\)`
		client.Do(nil)                   // want `http.Client.Do`
		net.LookupHost("localhost")      // want `net.LookupHost`
		conn.Write(nil)                  // want `net.Conn.Write`
		db.QueryRow("SELECT 1")          // want `asks a database with sql.DB.QueryRow`
		os.ReadFile("rates.csv")         // want `uses a file with os.ReadFile`
		service.Score(context.TODO(), n) // want `makes a request with jobs.scorer.Score`
		view.Get(context.TODO(), n)      // want `makes a request with table.View.Get`
		limit.Acquire(context.TODO(), 1) // want `makes a request, by way of semaphore.Weighted.Acquire`
	})
}

var (
	buffers = sync.Pool{New: func() any { return new([]byte) }}
	pattern = sync.OnceValue(func() *regexp.Regexp { text, _ := os.ReadFile("pattern"); return regexp.MustCompile(string(text)) })
)

func harmless(logger *slog.Logger, header http.Header) {
	var (
		once sync.Once
		lock sync.RWMutex
		zone *time.Location
	)
	stream.TryMap(numbers, func(n int) ([]byte, error) {
		began := time.Now()
		defer func() { logger.Debug("done", "took", time.Since(began)) }()
		log.Println(time.Now().Unix())
		slog.InfoContext(context.Background(), "record", "n", n)
		fmt.Fprintln(os.Stderr, n)

		once.Do(func() { zone, _ = time.LoadLocation("UTC") })
		lock.RLock()
		defer lock.RUnlock()
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer)
		*buffer = s2.Encode(*buffer, pattern().Find(nil))
		text, _ := fastjson.Marshal(n)
		fastjson.Unmarshal(text, &n)

		at := time.Unix(int64(n), 0).In(zone)
		return json.Marshal(fmt.Sprint(at.After(at), net.ParseIP("::1"), url.QueryEscape(header.Get("Name"))))
	})
	stream.Map(numbers, func(int) time.Duration {
		began := time.Now() // want `time.Now`
		logger.Info("began", "at", began)
		return began.Sub(time.Time{})
	})
}
