package kernel

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"
)

// toy runs a cell by its first word.
type toy struct{}

func (toy) Execute(ctx context.Context, cell *Cell) Result {
	switch cell.Code {
	case "fail":
		return cell.Fail("Failed", "as asked")
	case "panic":
		panic("as asked")
	case "wait":
		ctx, stop := cell.Interruptible(ctx)
		defer stop()
		cell.Frontend.Publish(Display(Bundle{"text/plain": "waiting"}, ""))
		<-ctx.Done()
		return cell.Fail("Stopped", context.Cause(ctx).Error())
	case "flood":
		for range 2 * backlogBytes / streamBytes {
			cell.Frontend.Publish(Output{Type: "comm_msg", Content: object{}, Buffers: [][]byte{make([]byte, streamBytes)}})
		}
	case "chatter":
		for i := range 5000 {
			cell.Frontend.Stream(Stdout, fmt.Sprintln(i))
		}
	}
	return Result{}
}

func (toy) Answer(context.Context, *Request) json.RawMessage { return nil }

// Each channel's made-up port, by which rig finds its real address.
const shellPort, iopubPort, stdinPort, controlPort, heartbeatPort = 1, 2, 3, 4, 5

type rig struct {
	*testing.T
	codec        *codec
	listeners    map[int]net.Listener
	log          logLines
	served       chan error
	shell, iopub *zmq4.Conn
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func start(t *testing.T) *rig {
	r := &rig{T: t, codec: newCodec("secret"), listeners: map[int]net.Listener{}, log: make(logLines, 100), served: make(chan error, 1)}
	for port := shellPort; port <= heartbeatPort; port++ {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		r.check(err)
		r.listeners[port] = listener
	}
	options := Options{
		Connection: Connection{
			Key: "secret", ShellPort: shellPort, IOPubPort: iopubPort, StdinPort: stdinPort, ControlPort: controlPort, HeartbeatPort: heartbeatPort,
		},
		Interpreter: toy{}, Log: slog.New(slog.NewTextHandler(r.log, nil)),
	}
	go func() {
		r.served <- serve(t.Context(), options, func(port int) (net.Listener, error) { return r.listeners[port], nil })
	}()
	r.shell, r.iopub = r.connect(shellPort, zmq4.Dealer, "client"), r.subscribe()
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) dial(port int) net.Conn {
	conn, err := net.Dial("tcp", r.listeners[port].Addr().String())
	r.check(err)
	r.check(conn.SetDeadline(time.Now().Add(time.Minute)))
	r.Cleanup(func() { conn.Close() })
	return conn
}

func (r *rig) connect(port int, kind zmq4.SocketType, identity string) *zmq4.Conn {
	conn, err := zmq4.Open(r.dial(port), null.Security(), kind, zmq4.SocketIdentity(identity), false, nil)
	r.check(err)
	return conn
}

func (r *rig) subscribe() *zmq4.Conn {
	conn := r.connect(iopubPort, zmq4.Sub, "")
	r.check(conn.SendMsg(zmq4.NewMsg([]byte{1})))
	if m, _ := r.receive(conn); m.Type != "iopub_welcome" {
		r.Fatalf("a subscriber was greeted with %s", m.Type)
	}
	return conn
}

func (r *rig) send(conn *zmq4.Conn, messageType string, content any) (id string) {
	frames, id, err := r.codec.encode(nil, nil, Output{Type: messageType, Content: content})
	r.check(err)
	r.check(conn.SendMsg(zmq4.NewMsgFrom(frames...)))
	return id
}

func (r *rig) execute(code string) string {
	return r.send(r.shell, "execute_request", object{"code": code})
}

func (r *rig) receive(conn *zmq4.Conn) (m *message, content object) {
	r.Helper()
	received, err := conn.RecvMsg()
	r.check(err)
	m, err = newCodec("secret").decode("", received.Frames)
	r.check(err)
	r.check(json.Unmarshal(m.Content, &content))
	return m, content
}

func (r *rig) expectReply(id, status string) object {
	r.Helper()
	m, content := r.receive(r.shell)
	if m.parentID != id || content["status"] != status {
		r.Fatalf("got %s %v to %s, want %q to %s", m.Type, content, m.parentID, status, id)
	}
	return content
}

// outputs returns the content of each message of one type, up to a request's idle.
func (r *rig) outputs(id, messageType string) (found []object) {
	for {
		m, content := r.receive(r.iopub)
		if m.parentID == id && content["execution_state"] == "idle" {
			return found
		}
		if m.parentID == id && m.Type == messageType {
			found = append(found, content)
		}
	}
}

func (r *rig) expectLog(want string) {
	r.Helper()
	select {
	case line := <-r.log:
		if !strings.Contains(line, want) {
			r.Fatalf("logged %q, want %q in it", line, want)
		}
	case <-time.After(time.Minute):
		r.Fatalf("nothing was logged; want %q", want)
	}
}

func TestAFailureAbortsQueuedCellsButNothingElse(t *testing.T) {
	r := start(t)
	first, second, info := r.execute("wait"), r.execute("ok"), r.send(r.shell, "kernel_info_request", object{})
	for m, _ := r.receive(r.iopub); m.Type != "display_data"; m, _ = r.receive(r.iopub) {
	}
	control := r.connect(controlPort, zmq4.Dealer, "client")
	r.send(control, "interrupt_request", object{})
	if content := r.expectReply(first, "error"); content["evalue"] != ErrInterrupted.Error() {
		t.Errorf("the cell ended with %v", content)
	}
	r.expectReply(second, "aborted")
	r.expectReply(info, "ok")
	if content := r.expectReply(r.execute("ok"), "ok"); content["execution_count"] != 2.0 {
		t.Errorf("the aborted cell was counted: %v", content)
	}
}

func TestAPanicFailsOneCell(t *testing.T) {
	r := start(t)
	r.expectReply(r.execute("panic"), "error")
	r.expectReply(r.execute("ok"), "ok")
}

func TestTextIsGatheredAndArrivesBeforeIdle(t *testing.T) {
	r := start(t)
	messages := r.outputs(r.execute("chatter"), "stream")
	lines := 0
	for _, content := range messages {
		lines += strings.Count(content["text"].(string), "\n")
	}
	if lines != 5000 || len(messages) > 2500 {
		t.Errorf("%d lines came in %d messages", lines, len(messages))
	}
}

func TestBadMessagesAreLoggedAndDropped(t *testing.T) {
	r := start(t)
	signed := func(parts ...string) [][]byte {
		frames := zmq4.NewMsgFromString(parts).Frames
		return append([][]byte{[]byte(delimiter), r.codec.sign(frames)}, frames...)
	}
	const head = `{"msg_id": "1", "msg_type": "no_such_request"}`
	forged := signed(head, "{}", "{}", "{}")
	forged[1] = bytes.Repeat([]byte("0"), 64)
	for _, bad := range []struct {
		frames [][]byte
		cause  string
	}{
		{[][]byte{[]byte("hello")}, "no <IDS|MSG> frame"},
		{signed(head), "has 2 frames"},
		{forged, "signature does not match"},
		{signed(head, "{}", "{}", ""), "content is not a JSON object"},
		{signed("[]", "{}", "{}", "{}"), "header is not a JSON object"},
		{signed("{}", "{}", "{}", "{}"), "lacks msg_id"},
		{signed(head, "{}", "{}", "{}"), "no_such_request"},
		{signed(head, "{}", "{}", "{}"), "repeats"},
	} {
		r.check(r.shell.SendMsg(zmq4.NewMsgFrom(bad.frames...)))
		r.expectLog(bad.cause)
	}
	r.expectReply(r.send(r.shell, "execute_request", object{"code": 7}), "error")
	r.expectReply(r.execute("ok"), "ok")
}

func TestBadConnectionsHarmNoOther(t *testing.T) {
	r := start(t)
	r.dial(shellPort) // It never says a word.

	_, err := r.connect(shellPort, zmq4.Dealer, "").Write(binary.BigEndian.AppendUint64([]byte{flagLong}, 1<<62))
	r.check(err)
	r.expectLog("larger than the limit")

	_, err = io.WriteString(r.dial(shellPort), strings.Repeat("GET / HTTP/1.1\r\n", 4))
	r.check(err)
	r.expectLog("greeting")

	r.shell = r.connect(shellPort, zmq4.Dealer, "later")
	r.expectReply(r.execute("ok"), "ok")
}

func TestTheNewestConnectionTakesOverAnIdentity(t *testing.T) {
	r := start(t)
	r.expectReply(r.execute("ok"), "ok")
	r.shell = r.connect(shellPort, zmq4.Dealer, "client")
	r.expectReply(r.execute("ok"), "ok")
}

func TestAStalledSubscriberIsCutOffAndTheOtherLosesNothing(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.subscribe()
	if got, want := len(r.outputs(r.execute("flood"), "comm_msg")), 2*backlogBytes/streamBytes; got != want {
		t.Errorf("got %d messages of %d", got, want)
	}
	r.expectLog("stopped reading")
}

func TestHeartbeatAndPing(t *testing.T) {
	r := start(t)
	heartbeat := r.connect(heartbeatPort, zmq4.Req, "")
	r.check(heartbeat.SendCmd(zmq4.CmdPing, []byte{0, 0}))
	if command, err := heartbeat.RecvCmd(); command.Name != zmq4.CmdPong {
		t.Errorf("PING was answered with %v, %v", command, err)
	}
	r.check(heartbeat.SendMsg(zmq4.NewMsgFromString([]string{"", "beat"})))
	if echo, err := heartbeat.RecvMsg(); len(echo.Frames) != 2 || string(echo.Bytes()) != "beat" {
		t.Errorf("the echo is %v, %v", echo, err)
	}
}

func TestAnUnknownCommIsClosed(t *testing.T) {
	r := start(t)
	id := r.send(r.shell, "comm_open", object{"comm_id": "c", "target_name": "nobody"})
	if closed := r.outputs(id, "comm_close"); len(closed) != 1 || closed[0]["comm_id"] != "c" {
		t.Errorf("got %v", closed)
	}
}

func TestShutdownRepliesWhileACellRuns(t *testing.T) {
	r := start(t)
	r.execute("wait")
	control := r.connect(controlPort, zmq4.Dealer, "client")
	r.send(control, "shutdown_request", object{"restart": true})
	if m, content := r.receive(control); m.Type != "shutdown_reply" || content["restart"] != true {
		t.Errorf("got %s %v", m.Type, content)
	}
	r.check(<-r.served)
}

func TestHistory(t *testing.T) {
	two := 2
	for _, c := range []struct {
		query historyQuery
		want  string
	}{
		{historyQuery{Access: "tail", N: &two}, "[[1 3 a.b] [1 4 c]]"},
		{historyQuery{Access: "range", Start: 2, Stop: 4}, "[[1 2 axb] [1 3 a.b]]"},
		{historyQuery{Access: "range", Session: -1}, "[]"},
		{historyQuery{Access: "search", Pattern: "a.*"}, "[[1 1 a.b] [1 3 a.b]]"},
		{historyQuery{Access: "search", Pattern: "a?b", Unique: true}, "[[1 2 axb] [1 3 a.b]]"},
	} {
		if got := fmt.Sprint(history{"a.b", "axb", "a.b", "c"}.find(c.query)); got != c.want {
			t.Errorf("%+v found %s, want %s", c.query, got, c.want)
		}
	}
}
