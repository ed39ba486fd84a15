// Orders joins two Kafka topics as tables, and keeps the result in PostgreSQL.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/config"
	"github.com/reprise-stream/reprise/connector/kafka"
	"github.com/reprise-stream/reprise/connector/postgres"
)

func main() {
	brokers := flag.String("kafka", "", "the brokers' `addresses`, with commas between")
	database := flag.String("postgres", "", "the database's `URL`")
	sample := flag.Bool("sample", false, "write a few records to Kafka first, and end when they are through")
	sources := config.Flags(flag.CommandLine)
	flag.Parse()
	if *brokers == "" || *database == "" {
		log.Fatal("give -kafka and -postgres, or let examples/orders/run start both")
	}

	defaults := reprise.DefaultConfig()
	defaults.Logger = slog.Default()
	cfg, err := sources.Load(defaults)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, strings.Split(*brokers, ","), *database, *sample, cfg)
	if err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
	stop()
}

func run(ctx context.Context, brokers []string, database string, sample bool, cfg reprise.Config) error {
	_, err := query(ctx, database, "CREATE TABLE IF NOT EXISTS shipments (order_id text PRIMARY KEY, name text, city text, cents bigint)")
	if err != nil {
		return err
	}
	var options []kafka.Option
	if sample {
		if err := writeSample(ctx, brokers); err != nil {
			return err
		}
		options = append(options, kafka.Bounded())
	}
	sink := postgres.Changes[string, shipment](database, "shipments", postgres.Rename("key", "order_id"))
	running, err := reprise.Start(ctx, newJob(brokers, sink, options...), cfg)
	if err != nil {
		return err
	}
	return running.Wait()
}

func query(ctx context.Context, database, statement string) (rows [][][]byte, err error) {
	conn, err := pgconn.Connect(ctx, database)
	if err != nil {
		return nil, err
	}
	result := conn.ExecParams(ctx, statement, nil, nil, nil, nil).Read()
	return result.Rows, errors.Join(result.Err, conn.Close(ctx))
}
