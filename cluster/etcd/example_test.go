package etcd_test

import (
	"fmt"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/cluster/etcd"
)

// Every worker has the same Config, but for its name and its address.
func ExampleNew() {
	cluster, err := etcd.New(etcd.Options{Endpoints: []string{"127.0.0.1:2379"}})
	if err != nil {
		fmt.Println(err)
		return
	}
	cfg := reprise.DefaultConfig()
	cfg.Cluster, cfg.Workers, cfg.StateDir = cluster, 3, "/mnt/shared/card-risk"
	cfg.Name, cfg.Listen = "worker0", "127.0.0.1:7400"
	fmt.Println(cfg.Validate())
	// Output: <nil>
}
