package dev

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
)

const (
	answerTTL     = 5 // seconds
	systemTimeout = 5 * time.Second
)

// embeddedDNS answers for its own hosts, and asks the system about other names.
type embeddedDNS struct {
	hosts map[string][]netip.Addr
	redis *movableRedis
	// failing answers every query with SERVFAIL.
	failing atomic.Bool
	// others, if set, answers in place of the system.
	others atomic.Pointer[func(name string) ([]netip.Addr, int)]
	addr   netip.AddrPort
	conn   *net.UDPConn
}

func startDNS(hosts map[string][]netip.Addr, redis *movableRedis) (*embeddedDNS, error) {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	d := &embeddedDNS{hosts: hosts, redis: redis, addr: conn.LocalAddr().(*net.UDPAddr).AddrPort(), conn: conn}
	server := &dns.Server{PacketConn: conn, Handler: d}
	go func() { _ = server.ActivateAndServe() }() // It ends with an error when conn is closed.
	return d, nil
}

func (d *embeddedDNS) close() { _ = d.conn.Close() }

// ServeDNS implements dns.Handler. The server has checked that there is one question.
func (d *embeddedDNS) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	question := query.Question[0]
	reply := new(dns.Msg).SetReply(query)
	var addrs []netip.Addr
	addrs, reply.Rcode = d.lookup(strings.ToLower(strings.TrimSuffix(question.Name, ".")))
	header := dns.RR_Header{Name: question.Name, Rrtype: question.Qtype, Class: dns.ClassINET, Ttl: answerTTL}
	for _, addr := range addrs {
		addr = addr.Unmap()
		switch {
		case addr.Is4() && question.Qtype == dns.TypeA:
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: addr.AsSlice()})
		case addr.Is6() && question.Qtype == dns.TypeAAAA:
			reply.Answer = append(reply.Answer, &dns.AAAA{Hdr: header, AAAA: addr.AsSlice()})
		}
	}
	// There is no TCP to retry on, and the addresses that fit will do.
	reply.Truncate(dns.MinMsgSize)
	reply.Truncated = false
	_ = w.WriteMsg(reply) // The resolver asks again.
}

func (d *embeddedDNS) lookup(name string) (addrs []netip.Addr, rcode int) {
	switch {
	case d.failing.Load():
		return nil, dns.RcodeServerFailure
	case slices.Contains(d.redis.names, name):
		return []netip.Addr{d.redis.current.Load().ip}, dns.RcodeSuccess
	case d.hosts[name] != nil:
		return d.hosts[name], dns.RcodeSuccess
	case d.others.Load() != nil:
		return (*d.others.Load())(name)
	case strings.HasSuffix(name, ".localhost"):
		return []netip.Addr{loopback}, dns.RcodeSuccess
	case strings.HasSuffix(name, ".dev.test"):
		return nil, dns.RcodeNameError // The domain is ours.
	}
	ctx, cancel := context.WithTimeout(context.Background(), systemTimeout)
	defer cancel()
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		return nil, dns.RcodeNameError
	} else if err != nil {
		return nil, dns.RcodeServerFailure
	}
	return addrs, dns.RcodeSuccess
}
