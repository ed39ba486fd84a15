package trials

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/perf/internal/compare"
)

// A peer is another engine. Its JVMs outlast its jobs, and so stay warm. The driver
// takes commands, as reprise.peers.live.Driver describes.
type peer struct {
	*bench
	title  string
	driver *compare.Process
	// newWorker is nil if the driver does all the work itself.
	newWorker func() child.Command
	workers   compare.Group
	// cold says that a JVM has not yet run the workload at hand.
	cold bool
}

func (p *peer) name() string { return p.title }

// addWorkers starts workers until there are so many, and waits until they have joined.
func (p *peer) addWorkers(ctx context.Context, workers int) error {
	if p.newWorker == nil {
		return nil
	}
	for len(p.workers) < workers {
		worker, err := p.Start(p.title+"-worker", p.newWorker())
		if err != nil {
			return err
		}
		p.workers, p.cold = append(p.workers, worker), true
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer cancel(nil)
	for _, worker := range p.workers {
		watchers.Go(func() { // A worker says nothing, so this returns only if it dies.
			_, err := worker.Expect(ctx, "nothing")
			cancel(err)
		})
	}
	return p.tell(ctx, fmt.Sprint("await ", len(p.workers)))
}

func (p *peer) start(ctx context.Context, o jobSpec) error {
	return p.tell(ctx, "start "+o.forJava(p.cfg.CheckpointInterval))
}

func (p *peer) stop(ctx context.Context) error { return p.tell(ctx, "stop") }

func (p *peer) tell(ctx context.Context, command string) error {
	if err := p.driver.Send(command); err != nil {
		return err
	}
	_, err := p.driver.Expect(ctx, "done")
	return err
}

func (p *peer) failure() error {
	select {
	case line := <-p.driver.Lines():
		return fmt.Errorf("%s has ended: %s", p.title, line)
	default:
		return nil
	}
}

func (p *peer) kill(pids ...int) error { return killAmong(&p.workers, pids) }

func (p *peer) close() {
	p.workers.Kill()
	p.driver.Kill()
}

// A jvm says how to start the processes of a module.
type jvm struct {
	compare.Module
	options []string
	// dir takes their temporary files.
	dir string
}

func (j jvm) run(class string, args ...string) child.Command {
	return j.Java(j.options, class, args...)
}

func (b *bench) newJVM(ctx context.Context, module string, options ...string) (j jvm, err error) {
	if j.Module, err = b.Build(ctx, module); err != nil {
		return j, err
	}
	j.dir, err = b.Dir(module)
	j.options = slices.Concat(options, []string{
		"-XX:+UseG1GC", "-XX:-UsePerfData", "-Djava.io.tmpdir=" + j.dir,
		"-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
	})
	return j, err
}

func (b *bench) launch(title string, driver child.Command) (_ *peer, err error) {
	p := &peer{bench: b, title: title, cold: true}
	p.driver, err = b.Start(title, driver)
	return p, err
}

// freePorts returns ports of the loopback address that were free a moment ago.
func freePorts(n int) (ports []string, err error) {
	for range n {
		listener, failure := net.Listen("tcp", "127.0.0.1:0")
		if failure != nil {
			return nil, failure
		}
		defer func() { err = errors.Join(err, listener.Close()) }()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
