// Package netio carries channels between workers: one connection for each pair
// of workers, with the channels multiplexed on it under credit.
//
// Beyond the names that the user docs show, this package may change freely.
package netio

import "github.com/reprise-stream/reprise/bufpool"

// A Network makes connections. Endpoint is the real one; the simulator has another.
// No method of a Network or Conn blocks or calls the Handler before it returns,
// so all may be called under a lock that the Handler takes.
type Network interface {
	// Dial connects to addr and offers a greeting. The Handler hears the outcome
	// once, as Connected or as DialFailed.
	Dial(addr string, greeting []byte)
}

// A Conn is an ordered stream of messages, each a head and perhaps a body.
type Conn interface {
	// Send copies head and takes over the reference of body, which is written
	// straight from the pool. On a closed Conn it only releases the body.
	Send(head []byte, body bufpool.Slice)
	// Queue is Send for a message that another follows at once, so that they can share a write.
	Queue(head []byte, body bufpool.Slice)
	// Close drops what is unsent. The Handler hears Closed.
	Close()
}

// A Handler hears what happens on a Network, from several goroutines. For one
// Conn the calls come in order: Connected, any number of Received, Closed.
type Handler interface {
	// Greeting returns the answer to a dialler's greeting.
	Greeting() []byte
	// Connected reports a connection and the peer's greeting. dialled is the
	// address given to Dial, or empty if the peer dialled.
	Connected(c Conn, greeting []byte, dialled string)
	// DialFailed reports a failed Dial. refused means that the job is surely not there.
	DialFailed(addr string, refused bool, err error)
	// Received lends head, whose checksum was right, and hands over body.
	Received(c Conn, head []byte, body bufpool.Slice)
	// Closed reports the end of a connection.
	Closed(c Conn, err error)
}
