package etcd

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reprise-stream/reprise/internal/backoff"
)

const (
	// timeoutsPerCall bounds a call, as a multiple of Options.Timeout.
	timeoutsPerCall = 3
	// roundPause comes after every endpoint has failed once.
	roundPause = 100 * time.Millisecond
	// maxAnswerBytes is above a record, and the keys of 10,000 workers.
	maxAnswerBytes = 16 << 20
)

// servers asks one member of etcd until that fails, and then the next. A client with all
// the endpoints would take turns among them, so that one member which hangs, or is cut off
// from the rest, would spoil every third call.
type servers struct {
	Options
	mu sync.Mutex
	// client, if set, is connected to Endpoints[current].
	client  *clientv3.Client
	current int
	closed  bool
}

func newServers(o Options) *servers { return &servers{Options: o, current: rand.N(len(o.Endpoints))} }

// A request may be made again, also after it has had its effect.
type request func(ctx context.Context, client *clientv3.Client) error

// ask makes a request until a member grants or refuses it, or the call's time is up.
func (s *servers) ask(ctx context.Context, doing string, r request) error {
	return s.askWithin(ctx, s.Timeout, doing, r)
}

func (s *servers) askWithin(ctx context.Context, timeout time.Duration, doing string, r request) error {
	call, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), timeoutsPerCall*timeout)
	defer cancel()
	var err error
	for tries := 1; ctx.Err() == nil; tries++ {
		endpoint, failure := s.try(call, timeout, r)
		if failure == nil {
			return nil
		}
		// A try that the end of the call cut short says less than the one before it.
		if err == nil || call.Err() == nil {
			err = fmt.Errorf("etcd at %s: %s: %w", endpoint, doing, explain(failure))
		}
		if tries%len(s.Endpoints) == 0 && !isRefusal(failure) {
			backoff.Sleep(call, roundPause)
		}
		if isRefusal(failure) || call.Err() != nil && ctx.Err() == nil {
			return err
		}
	}
	return errors.Join(err, fmt.Errorf("etcd: %s: %w", doing, context.Cause(ctx)))
}

func (s *servers) try(call context.Context, timeout time.Duration, r request) (endpoint string, err error) {
	ctx, cancel := context.WithTimeout(call, timeout)
	defer cancel()
	client, index, err := s.connect(ctx)
	if err == nil {
		err = r(ctx, client)
	}
	// The connection is still needed to deregister a process whose context has ended.
	if err != nil && !isRefusal(err) && !errors.Is(call.Err(), context.Canceled) {
		s.leave(client, index)
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within %v", timeout)
	}
	return s.Endpoints[index], err
}

func (s *servers) connect(ctx context.Context) (*clientv3.Client, int, error) {
	s.mu.Lock()
	client, index := s.client, s.current
	s.mu.Unlock()
	if client != nil {
		return client, index, nil
	}
	client, err := s.dial(ctx, s.Endpoints[index])
	if err != nil {
		return nil, index, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil && !s.closed {
		s.client, s.current = client, index
		return client, index, nil
	}
	_ = client.Close()
	if s.closed {
		return nil, index, context.Canceled
	}
	return s.client, s.current, nil
}

// dial waits for the server only if it has to log in.
func (s *servers) dial(ctx context.Context, endpoint string) (*clientv3.Client, error) {
	life, end := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, end)()
	return clientv3.New(clientv3.Config{
		Context: life, Endpoints: []string{endpoint}, TLS: s.TLS, Username: s.User, Password: s.Password,
		Logger: zap.NewNop(), MaxCallRecvMsgSize: maxAnswerBytes,
		MaxUnaryRetries: 2, // The second is for a token that has expired.
		DialOptions:     []grpc.DialOption{grpc.WithChainUnaryInterceptor(failFast)},
	})
}

// failFast has a refused connection or certificate reported, where the client would wait.
func failFast(ctx context.Context, method string, in, out any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return invoke(ctx, method, in, out, conn, append(options, grpc.WaitForReady(false))...)
}

// leave moves on from a member, unless another call has. It drops the connection, since
// TCP can take minutes to revive one that was cut.
func (s *servers) leave(client *clientv3.Client, index int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == client && s.current == index {
		s.disconnect()
		s.current = (index + 1) % len(s.Endpoints)
	}
}

func (s *servers) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.disconnect()
}

func (s *servers) disconnect() {
	if s.client != nil {
		_ = s.client.Close()
		s.client = nil
	}
}

// isRefusal reports an answer that every member would give.
func isRefusal(err error) bool {
	code := status.Code(err)
	if refusal, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = refusal.Code()
	}
	switch code {
	case codes.InvalidArgument, codes.PermissionDenied, codes.NotFound:
		// A token from before the last change of users is renewed by logging in again.
		return !errors.Is(err, rpctypes.ErrAuthOldRevision)
	}
	return errors.Is(err, rpctypes.ErrNoSpace)
}

// explain adds what to do about an error, where etcd's own words leave that open.
func explain(err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w; compact and defragment etcd, disarm its alarm, and run it with --auto-compaction-retention", err)
	case errors.Is(err, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w; set the User and the Password", err)
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return fmt.Errorf("%w; the User needs to read and write all keys under the Prefix", err)
	}
	return err
}
