package kernel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"
	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"
)

const (
	handshakeTimeout = 10 * time.Second
	// A peer may fall backlogBytes behind. Past that the sender waits, which slows
	// a cell that prints faster than its reader reads; a peer that makes no room
	// within stallTimeout is cut off, so that it cannot silence the others.
	backlogBytes = 64 << 20
	stallTimeout = 5 * time.Second
	// smallestCharge is the least that one message counts towards the backlog.
	smallestCharge = 4 << 10
	// lingerTimeout is how long closing waits for the last messages to leave.
	lingerTimeout = time.Second
)

// socket is the listening side of one ZeroMQ socket. It takes only the framing
// from zmq4, whose own sockets let one silent or stalled peer block the rest,
// hide subscriptions, and keep a dead connection that shares an identity with a
// live one.
type socket struct {
	name     string
	kind     zmq4.SocketType
	listener net.Listener
	log      *slog.Logger
	// receive is called from the peer's own goroutine.
	receive func(from *peer, frames [][]byte)

	mu    sync.Mutex
	peers map[string]*peer
	// joined is closed and replaced whenever a peer arrives.
	joined chan struct{}
}

// peer is one connection to a socket.
type peer struct {
	identity string
	link     *link
	conn     *zmq4.Conn
	log      *slog.Logger
	outbox   chan [][]byte
	room     *semaphore.Weighted
	// alive ends when the connection does.
	alive  context.Context
	hangUp context.CancelFunc
	// topics is what an iopub peer has subscribed to. The publisher's lock guards it.
	topics []string
}

func (s *socket) accept(ctx context.Context) {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Running out of file descriptors passes; giving up the port would not.
			s.log.Warn("could not accept a connection", "channel", s.name, "cause", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go func() {
			if err := s.converse(ctx, conn); !isHangUp(err) {
				s.log.Warn("dropped a connection", "channel", s.name, "cause", err)
			}
		}()
	}
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed) ||
		errors.Is(err, zmq4.ErrClosedConn) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func (s *socket) converse(ctx context.Context, conn net.Conn) (err error) {
	defer func() {
		// zmq4 trusts the lengths inside a peer's handshake.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("malformed ZeroMQ traffic: %v", cause)
		}
	}()
	p := &peer{link: newLink(conn), log: s.log.With("channel", s.name)}
	p.alive, p.hangUp = context.WithCancel(ctx)
	defer p.hangUp()
	context.AfterFunc(p.alive, func() { conn.Close() })

	deadline := time.AfterFunc(handshakeTimeout, p.hangUp)
	p.conn, err = zmq4.Open(p.link, null.Security(), s.kind, nil, true, nil)
	deadline.Stop()
	if err != nil {
		return err
	}
	p.link.endHandshake()
	if p.identity = p.conn.Peer.Meta["Identity"]; p.identity == "" {
		p.identity = uuid.NewString()
	}
	p.outbox, p.room = make(chan [][]byte, backlogBytes/smallestCharge), semaphore.NewWeighted(backlogBytes)
	s.join(p)
	defer s.leave(p)
	go p.write()
	for {
		received, err := p.conn.RecvMsg()
		if err := errors.Join(err, p.link.endCommand()); err != nil {
			return err
		}
		if received.Type != zmq4.CmdMsg {
			s.receive(p, received.Frames)
		}
	}
}

// join hands an identity over to its newest connection, as a front end that reconnects expects.
func (s *socket) join(p *peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers[p.identity] = p
	close(s.joined)
	s.joined = make(chan struct{})
}

func (s *socket) leave(p *peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.peers[p.identity] == p {
		delete(s.peers, p.identity)
	}
}

// find returns the peer with an identity, or else nil and a channel that closes when another peer arrives.
func (s *socket) find(identity string) (*peer, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peers[identity], s.joined
}

func (s *socket) all() []*peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.peers))
}

// close stops listening, and waits until what was sent has left or ctx ends.
func (s *socket) close(ctx context.Context) {
	s.listener.Close()
	for _, p := range s.all() {
		waiting, cancel := context.WithCancel(ctx)
		context.AfterFunc(p.alive, cancel)
		if p.room.Acquire(waiting, backlogBytes) == nil {
			p.room.Release(backlogBytes)
		}
		cancel()
	}
}

func charge(frames [][]byte) int64 {
	size := 0
	for _, frame := range frames {
		size += len(frame)
	}
	return int64(min(max(size, smallestCharge), backlogBytes))
}

func (p *peer) send(frames [][]byte) {
	if cost := charge(frames); !p.room.TryAcquire(cost) {
		waiting, cancel := context.WithTimeout(p.alive, stallTimeout)
		defer cancel()
		if err := p.room.Acquire(waiting, cost); err != nil {
			if errors.Is(err, context.DeadlineExceeded) {
				p.log.Warn("dropped a connection", "cause", "the front end has stopped reading")
			}
			p.hangUp()
			return
		}
	}
	p.outbox <- frames
}

func (p *peer) write() {
	defer p.hangUp()
	for {
		select {
		case frames := <-p.outbox:
			if p.link.whole(func() error { return p.conn.SendMsg(zmq4.NewMsgFrom(frames...)) }) != nil {
				return
			}
			p.room.Release(charge(frames))
		case <-p.alive.Done():
			return
		}
	}
}
