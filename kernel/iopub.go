package kernel

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"
)

// Text is gathered for streamDelay, or up to streamBytes, because jupyter_server
// drops output that comes at more than 1,000 messages a second.
const (
	streamDelay = 50 * time.Millisecond
	streamBytes = 1 << 20
)

// publisher is the iopub channel. Its lock gives all subscribers one order.
type publisher struct {
	socket *socket
	codec  *codec

	mu      sync.Mutex
	pending []*pendingText
}

// pendingText is what one request has written to one stream since the last flush.
type pendingText struct {
	parent *message
	name   string
	text   strings.Builder
}

// subscribe handles a subscriber's message: the byte 1 or 0, then a topic.
func (p *publisher) subscribe(from *peer, frames [][]byte) {
	if len(frames) != 1 || len(frames[0]) == 0 || frames[0][0] > 1 {
		return
	}
	topic := string(frames[0][1:])
	p.mu.Lock()
	defer p.mu.Unlock()
	from.topics = slices.DeleteFunc(from.topics, func(known string) bool { return known == topic })
	if frames[0][0] == 0 {
		return
	}
	from.topics = append(from.topics, topic)
	p.send([]*peer{from}, topic, nil, Output{Type: "iopub_welcome", Content: object{"subscription": topic}})
}

func (p *publisher) publish(parent *message, output Output) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flush()
	p.broadcast(parent, output)
}

func (p *publisher) status(parent *message, state string) {
	p.publish(parent, Output{Type: "status", Content: object{"execution_state": state}})
}

func (p *publisher) stream(parent *message, name, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.pending) == 0 {
		time.AfterFunc(streamDelay, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.flush()
		})
	}
	at := slices.IndexFunc(p.pending, func(t *pendingText) bool { return t.parent == parent && t.name == name })
	if at < 0 {
		at = len(p.pending)
		p.pending = append(p.pending, &pendingText{parent: parent, name: name})
	}
	p.pending[at].text.WriteString(text)
	if p.pending[at].text.Len() >= streamBytes {
		p.flush()
	}
}

func (p *publisher) flush() {
	for _, t := range p.pending {
		p.broadcast(t.parent, Output{Type: "stream", Content: object{"name": t.name, "text": t.text.String()}})
	}
	p.pending = nil
}

func (p *publisher) broadcast(parent *message, output Output) {
	p.send(p.socket.all(), "kernel."+p.codec.session+"."+output.Type, parent.Header, output)
}

func (p *publisher) send(peers []*peer, topic string, parent json.RawMessage, output Output) {
	var prefix [][]byte
	if topic != "" {
		prefix = [][]byte{[]byte(topic)}
	}
	frames, _, err := p.codec.encode(prefix, parent, output)
	if err != nil {
		p.socket.log.Error("dropped an output", "cause", err)
		return
	}
	for _, to := range peers {
		if slices.ContainsFunc(to.topics, func(wanted string) bool { return strings.HasPrefix(topic, wanted) }) {
			to.send(frames)
		}
	}
}
