package netio

import (
	"container/list"
	"context"
	"fmt"
	"sync"
)

// A handshakeLimiter limits the handshakes of peers that are not known yet. When it is full the
// oldest makes way. To turn the newest away instead would let a few hundred idle
// connections lock every real peer out, though a real one needs only moments.
type handshakeLimiter struct {
	places  chan struct{}
	crowded error

	mu      sync.Mutex
	waiting list.List // of context.CancelCauseFunc, oldest first
}

func newHandshakeLimiter(places int) *handshakeLimiter {
	return &handshakeLimiter{
		places:  make(chan struct{}, places),
		crowded: fmt.Errorf("it was the slowest of more than %d handshakes at once", places),
	}
}

// admit returns a context that ends if the newcomer must make way in turn. It waits
// for the one that it displaces to call leave. Only one goroutine may call it.
func (l *handshakeLimiter) admit(ctx context.Context) (_ context.Context, leave func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	l.mu.Lock()
	if l.waiting.Len() == cap(l.places) {
		l.waiting.Remove(l.waiting.Front()).(context.CancelCauseFunc)(l.crowded)
	}
	place := l.waiting.PushBack(cancel)
	l.mu.Unlock()
	l.places <- struct{}{}
	return ctx, func() {
		cancel(nil)
		l.mu.Lock()
		l.waiting.Remove(place)
		l.mu.Unlock()
		<-l.places
	}
}
