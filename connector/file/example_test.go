package file_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/stream"
)

type Sale struct {
	City  string  `json:"city"`
	Total float64 `json:"total"`
}

// scratch returns a new folder that holds one file.
func scratch(name, content string) (dir string, remove func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	return dir, func() { check(os.RemoveAll(dir)) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func matches(pattern string) []string {
	paths, err := filepath.Glob(pattern)
	check(err)
	return paths
}

func show(path string) {
	text, err := os.ReadFile(path)
	check(err)
	fmt.Printf("%s", text)
}

// A spreadsheet's export becomes JSON Lines.
func ExampleSource() {
	dir, remove := scratch("sales.csv", "Sales in May\r\n\r\nCity;Total\r\nOslo;12,5\r\nLima;7\r\n")
	defer remove()

	job := stream.NewJob("convert")
	sales := stream.From(job, "sales", file.Source[Sale](dir+"/*.csv", file.DecimalComma()))
	sales.To("out", file.Sink[Sale](dir+"/out"))
	check(reprise.Run(context.Background(), job))

	for _, path := range matches(dir + "/out/*.jsonl") {
		show(path)
	}
	// Output:
	// {"city":"Oslo","total":12.5}
	// {"city":"Lima","total":7}
}

func ExampleOutput_PartitionBy() {
	dir, remove := scratch("sales.jsonl", `{"city":"Oslo","total":12.5}`+"\n"+`{"city":"../Lima","total":7}`)
	defer remove()

	job := stream.NewJob("by-city")
	byCity := file.Sink[Sale](dir+"/out", file.WriteAs(file.CSV)).PartitionBy("city", func(s Sale) string { return s.City })
	stream.From(job, "sales", file.Source[Sale](dir+"/sales.jsonl")).To("out", byCity)
	check(reprise.Run(context.Background(), job))

	for _, path := range matches(dir + "/out/*/*.csv") {
		fmt.Println(filepath.Base(filepath.Dir(path)))
		show(path)
	}
	// Output:
	// city=%2E%2E%2FLima
	// city,total
	// ../Lima,7
	// city=Oslo
	// city,total
	// Oslo,12.5
}

// The job never ends, and shows the lines that its files gain without waiting for a checkpoint.
func ExampleWatch() {
	dir, remove := scratch("monday.csv", "city,total\nOslo,12.5\n")
	defer remove()

	job := stream.NewJob("inbox")
	sales := stream.From(job, "sales", file.Source[Sale](dir, file.Watch(50*time.Millisecond)))
	sales.To("out", file.Sink[Sale](dir+"/out")).CommitImmediately()
	cfg := reprise.DefaultConfig()
	cfg.StateDir = dir + "/state"
	execution, err := reprise.Start(context.Background(), job, cfg)
	check(err)

	for len(matches(dir+"/out/*.jsonl")) == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	show(matches(dir + "/out/*.jsonl")[0])
	check(execution.Close())
	// Output: {"city":"Oslo","total":12.5}
}
