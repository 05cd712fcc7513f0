package errlog

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	facilities = strings.Fields("kern user mail daemon auth intern lpr news uucp clock authpriv ftp ntp audit alert cron " +
		"local0 local1 local2 local3 local4 local5 local6 local7")
	// severities are in syslog's order, with nginx's spelling.
	severities = levelNames[Emerg:]
)

const maxTag = 32

// Syslog sends an error or access log to a syslog server, one datagram a line.
// It never blocks: a line that cannot be sent at once is lost, as in nginx.
type Syslog struct {
	// Parameters is the text that it was parsed from.
	Parameters string
	// OnError, if set, hears of lines that WriteLog lost. It may write to this log.
	OnError   func(error)
	reporting atomic.Bool

	server             net.Addr
	facility, severity int
	header             string // "HOST TAG: "

	mu     sync.Mutex
	conn   net.Conn // dialled on first use, and again after a failure
	closed bool
	packet []byte
}

// ParseSyslog reads what follows "syslog:" in error_log or access_log.
func ParseSyslog(parameters string) (*Syslog, error) {
	s := &Syslog{Parameters: parameters, facility: slices.Index(facilities, "local7"), severity: slices.Index(severities, "info")}
	host, _ := os.Hostname() // The header is valid without it.
	tag, seen := "nginx", map[string]bool{}
	for parameter := range strings.SplitSeq(parameters, ",") {
		name, value, hasValue := strings.Cut(parameter, "=")
		var err error
		switch {
		case seen[name]:
			err = fmt.Errorf(`duplicate syslog "%s"`, name)
		case parameter == "nohostname":
			host = ""
		case hasValue && name == "server":
			s.server, err = syslogServer(value)
		case hasValue && name == "facility":
			s.facility = slices.Index(facilities, value)
			if s.facility < 0 {
				err = fmt.Errorf(`unknown syslog facility "%s"`, value)
			}
		case hasValue && name == "severity":
			s.severity = slices.Index(severities, value)
			if s.severity < 0 {
				err = fmt.Errorf(`unknown syslog severity "%s"`, value)
			}
		case hasValue && name == "tag":
			tag, err = value, checkTag(value)
		default:
			err = fmt.Errorf(`unknown syslog parameter "%s"`, parameter)
		}
		if err != nil {
			return nil, err
		}
		seen[name] = true
	}
	if s.server == nil {
		return nil, errors.New("no syslog server specified")
	}
	s.header = strings.TrimPrefix(strings.ToLower(host)+" ", " ") + tag + ": "
	return s, nil
}

func checkTag(tag string) error {
	if len(tag) > maxTag {
		return fmt.Errorf("syslog tag length exceeds %d", maxTag)
	}
	if strings.Trim(strings.ToLower(tag), "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		return errors.New(`syslog "tag" only allows alphanumeric characters and underscore`)
	}
	return nil
}

func syslogServer(address string) (net.Addr, error) {
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		return &net.UnixAddr{Net: "unixgram", Name: path}, nil
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), "514"
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return nil, fmt.Errorf(`invalid port in syslog server "%s"`, address)
	}
	server, err := net.ResolveUDPAddr("udp", net.JoinHostPort(host, port))
	if err != nil || host == "" {
		return nil, fmt.Errorf(`host not found in syslog server "%s"`, address)
	}
	return server, nil
}

// WriteLog implements Sink, with the line's own severity.
func (s *Syslog) WriteLog(level Level, line []byte) {
	err := s.send(int(max(level, Emerg)-Emerg), line)
	if err != nil && s.OnError != nil && s.reporting.CompareAndSwap(false, true) {
		defer s.reporting.Store(false)
		s.OnError(err)
	}
}

// Write sends each line of an access log, with the configured severity.
func (s *Syslog) Write(lines []byte) (n int, err error) {
	for line := range bytes.Lines(lines) {
		if err := s.send(s.severity, line); err != nil {
			return n, err
		}
		n += len(line)
	}
	return n, nil
}

func (s *Syslog) send(severity int, line []byte) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return net.ErrClosed
	}
	if s.conn == nil {
		s.conn, err = net.Dial(s.server.Network(), s.server.String())
		if err != nil {
			return err
		}
	}
	p := strconv.AppendInt(append(s.packet[:0], '<'), int64(s.facility*8+severity), 10)
	p = time.Now().AppendFormat(append(p, '>'), time.Stamp+" ")
	s.packet = append(append(p, s.header...), bytes.TrimSuffix(line, []byte("\n"))...)
	raw, err := s.conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return err
	}
	_ = raw.Write(func(fd uintptr) bool { // It fails only on a closed connection.
		_, err = syscall.Write(int(fd), s.packet)
		return true
	})
	if err != nil && err != syscall.EAGAIN {
		_ = s.conn.Close()
		s.conn = nil
	}
	return err
}

// Close closes the socket. Later lines are dropped.
func (s *Syslog) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.conn == nil {
		return nil
	}
	conn := s.conn
	s.conn = nil
	return conn.Close()
}
