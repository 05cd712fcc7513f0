// Package dnstest runs a DNS server on loopback whose answers a test can change
// and whose queries it can count. Only tests import it.
package dnstest

import (
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
)

// A Server answers over UDP and TCP from a table. A name that is not in the
// table does not exist.
type Server struct {
	// Addr is where the server listens.
	Addr netip.AddrPort

	mu      sync.Mutex
	records map[string][]dns.RR
	rcodes  map[string]int
	queries map[dns.Question]int
	ttl     uint32
	silent  bool
	delay   time.Duration

	typeRcodes map[dns.Question]int
	ignored    map[string]bool
}

// Start starts a server that lasts as long as the test. Its TTL is five minutes.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{records: map[string][]dns.RR{}, rcodes: map[string]int{}, queries: map[dns.Question]int{}, ttl: 300}
	s.typeRcodes, s.ignored = map[dns.Question]int{}, map[string]bool{}
	for attempt := 0; ; attempt++ {
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = tcp.Close() })
		udp, err := net.ListenPacket("udp", tcp.Addr().String())
		if err != nil {
			if attempt < 10 {
				continue // the port is free for TCP only
			}
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = udp.Close() })
		s.Addr = netip.MustParseAddrPort(tcp.Addr().String())
		go func() { _ = dns.ActivateAndServe(tcp, nil, s) }()
		go func() { _ = dns.ActivateAndServe(nil, udp, s) }()
		return s
	}
}

func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// Set gives name these addresses. With none, the name exists but has no address.
func (s *Server) Set(name string, addrs ...string) {
	records := []dns.RR{}
	for _, text := range addrs {
		if addr := netip.MustParseAddr(text); addr.Is4() {
			records = append(records, &dns.A{Hdr: dns.RR_Header{Rrtype: dns.TypeA}, A: addr.AsSlice()})
		} else {
			records = append(records, &dns.AAAA{Hdr: dns.RR_Header{Rrtype: dns.TypeAAAA}, AAAA: addr.AsSlice()})
		}
	}
	s.SetRecords(name, records...)
}

// Alias makes name a CNAME. The server does not follow it for the client.
func (s *Server) Alias(name, target string) {
	s.SetRecords(name, &dns.CNAME{Hdr: dns.RR_Header{Rrtype: dns.TypeCNAME}, Target: dns.Fqdn(target)})
}

// SetRecords gives name these records, of whose headers only the type is used.
func (s *Server) SetRecords(name string, records ...dns.RR) {
	s.update(func() { s.records[dns.CanonicalName(name)] = records })
}

// Remove makes name cease to exist.
func (s *Server) Remove(name string) {
	s.update(func() { delete(s.records, dns.CanonicalName(name)) })
}

// Fail answers queries for name, or for all names if it is ".", with a response
// code. Zero ends that.
func (s *Server) Fail(name string, rcode int) {
	s.update(func() { s.rcodes[dns.CanonicalName(name)] = rcode })
}

// FailType is Fail for one name's queries of one type.
func (s *Server) FailType(name string, qtype uint16, rcode int) {
	s.update(func() { s.typeRcodes[dns.Question{Name: dns.CanonicalName(name), Qtype: qtype}] = rcode })
}

// Ignore makes the server drop the queries for one name.
func (s *Server) Ignore(name string) { s.update(func() { s.ignored[dns.CanonicalName(name)] = true }) }

// SetTTL sets the TTL of all records.
func (s *Server) SetTTL(seconds uint32) { s.update(func() { s.ttl = seconds }) }

// SetSilent makes the server drop queries, or ends that.
func (s *Server) SetSilent(silent bool) { s.update(func() { s.silent = silent }) }

// SetDelay holds each reply back.
func (s *Server) SetDelay(delay time.Duration) { s.update(func() { s.delay = delay }) }

// Queries returns how many queries of a type have arrived for name.
func (s *Server) Queries(name string, qtype uint16) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queries[dns.Question{Name: dns.CanonicalName(name), Qtype: qtype}]
}

// ServeDNS answers one query.
func (s *Server) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	q := query.Question[0]
	name := dns.CanonicalName(q.Name)
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true

	s.mu.Lock()
	s.queries[dns.Question{Name: name, Qtype: q.Qtype}]++
	records, exists := s.records[name]
	reply.Rcode = max(s.rcodes["."], s.rcodes[name], s.typeRcodes[dns.Question{Name: name, Qtype: q.Qtype}])
	silent, delay, ttl := s.silent || s.ignored[name], s.delay, s.ttl
	s.mu.Unlock()

	if silent {
		return
	}
	time.Sleep(delay)
	if reply.Rcode == dns.RcodeSuccess && !exists {
		reply.Rcode = dns.RcodeNameError
	}
	for _, record := range records {
		if kind := record.Header().Rrtype; reply.Rcode == dns.RcodeSuccess && (kind == q.Qtype || kind == dns.TypeCNAME) {
			record = dns.Copy(record)
			*record.Header() = dns.RR_Header{Name: q.Name, Rrtype: kind, Class: dns.ClassINET, Ttl: ttl}
			reply.Answer = append(reply.Answer, record)
		}
	}
	if w.RemoteAddr().Network() == "udp" {
		reply.Truncate(dns.MinMsgSize)
	}
	_ = w.WriteMsg(reply)
}
