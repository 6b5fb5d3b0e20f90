package kernel

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
)

// Connection is the content of the connection file that Jupyter hands a kernel.
type Connection struct {
	Transport       string `json:"transport"`
	IP              string `json:"ip"`
	ShellPort       int    `json:"shell_port"`
	IOPubPort       int    `json:"iopub_port"`
	StdinPort       int    `json:"stdin_port"`
	ControlPort     int    `json:"control_port"`
	HeartbeatPort   int    `json:"hb_port"`
	Key             string `json:"key"`
	SignatureScheme string `json:"signature_scheme"`
}

// ReadConnection reads and checks a connection file.
func ReadConnection(path string) (Connection, error) {
	connection := Connection{Transport: "tcp", IP: "127.0.0.1", SignatureScheme: "hmac-sha256"}
	text, err := os.ReadFile(path)
	if err != nil {
		return connection, fmt.Errorf("reading the connection file: %w", err)
	}
	if err := json.Unmarshal(text, &connection); err != nil {
		return connection, fmt.Errorf("%s is not a Jupyter connection file: %w", path, err)
	}
	switch {
	case connection.Transport != "tcp" && connection.Transport != "ipc":
		err = fmt.Errorf("%s asks for the transport %q; use tcp or ipc", path, connection.Transport)
	case connection.Key != "" && connection.SignatureScheme != "hmac-sha256":
		err = fmt.Errorf("%s asks for the signature scheme %q; use hmac-sha256", path, connection.SignatureScheme)
	case min(connection.ShellPort, connection.IOPubPort, connection.StdinPort, connection.ControlPort, connection.HeartbeatPort) <= 0:
		err = fmt.Errorf("%s must give shell_port, iopub_port, stdin_port, control_port and hb_port", path)
	}
	return connection, err
}

func (c Connection) listen(port int) (net.Listener, error) {
	if c.Transport == "tcp" {
		return net.Listen("tcp", net.JoinHostPort(c.IP, strconv.Itoa(port)))
	}
	// A killed kernel leaves its socket files behind, and a restart reuses the names.
	path := fmt.Sprintf("%s-%d", c.IP, port)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return net.Listen("unix", path)
}
