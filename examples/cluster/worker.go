package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/admin"
	"github.com/reprise-stream/reprise/cluster/etcd"
	"github.com/reprise-stream/reprise/config"
	"github.com/reprise-stream/reprise/metrics"
	"github.com/reprise-stream/reprise/store/s3"
)

// drainLimit must be below the time that the worker's supervisor allows after SIGTERM.
const drainLimit = time.Minute

// work runs one worker. On SIGTERM it first hands its tasks to the others; on SIGINT it just leaves.
func work(sources *config.Sources) (err error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)

	cfg, err := configure(sources)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", cmp.Or(os.Getenv("ADMIN_LISTEN"), "127.0.0.1:0"))
	if err != nil {
		return err
	}
	engine, err := reprise.Open(cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.Close()) }()

	mux := http.NewServeMux()
	mux.Handle("/", admin.Handler(engine, admin.Token(os.Getenv("REPRISE_ADMIN_TOKEN"))))
	mux.Handle("GET /metrics", metrics.Handler(engine))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	ended := make(chan error, 2)
	go func() { ended <- server.Serve(listener) }()
	defer func() {
		// A request to stop the job is answered only after the job has ended.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = server.Shutdown(ctx)
	}()
	cfg.Logger.Info("serving", "dashboard", "http://"+listener.Addr().String()+"/")

	running, err := engine.Start(context.Background(), newJob(), cfg)
	if err != nil {
		return err
	}
	go func() { ended <- running.Wait() }()
	select {
	case err := <-ended:
		// Kubernetes would start a process again that ended, and so undo a stop.
		if err == nil && os.Getenv("STAY_AFTER_END") != "" {
			<-signals
		}
		return err
	case received := <-signals:
		if received != syscall.SIGTERM {
			return nil
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), drainLimit)
	defer cancel()
	if err := engine.Drain(ctx); err != nil {
		return err
	}
	cfg.Logger.Info("drained")
	return nil
}

// configure adds etcd and S3, if the environment names them, to the engine's own settings.
func configure(sources *config.Sources) (cfg reprise.Config, err error) {
	cfg = reprise.DefaultConfig()
	cfg.Logger = slog.With("pid", os.Getpid())
	if endpoints := os.Getenv("ETCD_ENDPOINTS"); endpoints != "" {
		if cfg.Cluster, err = etcd.New(etcd.Options{Endpoints: strings.Split(endpoints, ",")}); err != nil {
			return cfg, err
		}
	}
	if endpoint := os.Getenv("S3_ENDPOINT"); endpoint != "" {
		cfg.Checkpoints, err = s3.New(s3.Options{
			Endpoint:    endpoint,
			Region:      os.Getenv("S3_REGION"),
			Bucket:      os.Getenv("S3_BUCKET"),
			Prefix:      cmp.Or(os.Getenv("S3_PREFIX"), "sensors"),
			Credentials: credentials.NewStaticV4(os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), ""),
		})
		if err != nil {
			return cfg, err
		}
	}
	return sources.Load(cfg)
}
