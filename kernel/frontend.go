package kernel

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// stdinTimeout is how long a front end has to connect its stdin channel once input is asked for.
const stdinTimeout = 5 * time.Second

// frontend is the Frontend of one message on the shell channel.
type frontend struct {
	server     *server
	parent     *message
	silent     bool
	allowInput bool
}

func (f *frontend) Stream(name, text string) {
	if !f.silent && text != "" {
		f.server.iopub.stream(f.parent, name, text)
	}
}

func (f *frontend) Publish(output Output) {
	// A widget's state must reach the browser even from a silent cell.
	if !f.silent || isComm(output.Type) {
		f.server.iopub.publish(f.parent, output)
	}
}

func isComm(messageType string) bool {
	return messageType == "comm_open" || messageType == "comm_msg" || messageType == "comm_close"
}

func (f *frontend) Input(ctx context.Context, prompt string, password bool) (string, error) {
	if !f.allowInput {
		return "", ErrNoInput
	}
	s := f.server
	to, err := f.stdinPeer(ctx)
	if err != nil {
		return "", err
	}
	s.asking.Lock()
	defer s.asking.Unlock()
	s.iopub.mu.Lock()
	s.iopub.flush()
	s.iopub.mu.Unlock()
	for len(s.inputs) > 0 {
		<-s.inputs // An answer to a prompt that was interrupted.
	}
	question := Output{Type: "input_request", Content: object{"prompt": prompt, "password": password}}
	frames, id, err := s.codec.encode(f.parent.route, f.parent.Header, question)
	if err != nil {
		return "", err
	}
	to.send(frames)
	for {
		select {
		case reply := <-s.inputs:
			// jupyter_client sends its answers with no parent.
			if reply.parentID != "" && reply.parentID != id && reply.parentID != f.parent.id {
				continue
			}
			var content struct{ Value string }
			if err := json.Unmarshal(reply.Content, &content); err != nil {
				return "", fmt.Errorf("the front end's answer is malformed: %w", err)
			}
			if content.Value == "\x04" {
				return "", io.EOF
			}
			return content.Value, nil
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

// stdinPeer finds the front end that sent the request: it uses one identity on shell and stdin.
func (f *frontend) stdinPeer(ctx context.Context) (*peer, error) {
	timeout := time.After(stdinTimeout)
	for {
		to, joined := f.server.stdin.find(f.parent.sender)
		if to != nil {
			return to, nil
		}
		select {
		case <-joined:
		case <-timeout:
			return nil, ErrNoInput
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
