// Cluster is one worker of a job that runs in several processes. With -local it starts three.
package main

import (
	"flag"
	"log"
	"strings"

	"github.com/reprise-stream/reprise/config"
)

func main() {
	local := flag.Bool("local", false, "start a worker for each of -peers on this machine, and again when it dies")
	peers := flag.String("peers", "127.0.0.1:7401,127.0.0.1:7402,127.0.0.1:7403", "the workers' `addresses` for -local")
	sources := config.Flags(flag.CommandLine)
	flag.Parse()

	var err error
	if *local {
		err = launch(strings.Split(*peers, ","), sources)
	} else {
		err = work(sources)
	}
	if err != nil {
		log.Fatal(err)
	}
}
