package resolver

import (
	"context"
	"math"
	"net"
	"net/netip"
	"time"

	"github.com/miekg/dns"
)

const (
	// maxAliases bounds the queries spent on one chain of CNAMEs.
	maxAliases = 16
	// An unanswered query is sent again after firstResend, then twice as late
	// each time, up to nginx's fixed interval.
	firstResend, lastResend = time.Second, 5 * time.Second
	// otherFamilyWait is how long addresses of one family wait for the other.
	// Some servers never answer AAAA queries.
	otherFamilyWait = 1500 * time.Millisecond
)

// resolve asks for the addresses of one absolute name, through any CNAMEs.
func (r *Resolver) resolve(ctx context.Context, name string) result {
	target, ttl := name+".", time.Duration(math.MaxInt64)
	for range maxAliases {
		res := r.askFamilies(ctx, target)
		ttl = min(ttl, res.ttl)
		if res.alias == "" {
			res.ttl, res.source = ttl, name
			return res
		}
		target = res.alias
	}
	return result{code: NotFound, settled: bothFamilies}
}

// askFamilies sends the A and AAAA queries together. Addresses of either family
// are a success.
func (r *Resolver) askFamilies(ctx context.Context, fqdn string) result {
	if r.cfg.NoIPv6 {
		return r.ask(ctx, fqdn, dns.TypeA)
	}
	if r.cfg.NoIPv4 {
		return r.ask(ctx, fqdn, dns.TypeAAAA)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan result, 2)
	go func() { results <- r.ask(ctx, fqdn, dns.TypeA) }()
	go func() { results <- r.ask(ctx, fqdn, dns.TypeAAAA) }()
	a := <-results
	if a.code == 0 || a.denied {
		defer time.AfterFunc(otherFamilyWait, cancel).Stop()
	}
	b := <-results
	settled := a.settled | b.settled
	if a.code == 0 && b.code == 0 {
		return result{addrs: append(a.addrs, b.addrs...), ttl: min(a.ttl, b.ttl), settled: settled}
	}
	if a.weight() < b.weight() {
		a = b
	}
	a.settled = settled
	return a
}

// weight ranks the results for two families by how much they tell.
func (res result) weight() int {
	switch {
	case res.code == 0:
		return 5
	case res.alias != "":
		return 4
	case res.code != NotFound && res.code != TimedOut:
		return 3
	case res.denied:
		return 2
	case res.code == TimedOut:
		return 1
	}
	return 0
}

// ask sends one question to the servers in turn, until one of them settles it.
// A slow server's reply still counts after the next one has been asked.
func (r *Resolver) ask(ctx context.Context, fqdn string, qtype uint16) result {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	servers := r.cfg.Servers
	first := int(r.nextServer.Add(1) % uint32(len(servers)))
	replies := make(chan *dns.Msg)
	failure := result{code: TimedOut}
	delay := firstResend
	resend := time.NewTimer(delay)
	defer resend.Stop()
	sent, failed := 0, 0
	send := func() {
		server := servers[(first+sent)%len(servers)]
		sent++
		go func() {
			select {
			case replies <- r.env.sockets.exchange(ctx, server, new(dns.Msg).SetQuestion(fqdn, qtype)):
			case <-ctx.Done():
			}
		}()
	}
	for send(); ; {
		select {
		case <-ctx.Done():
			return failure
		case <-resend.C:
			if failure.code != TimedOut && sent >= len(servers) {
				return failure // one server has failed and the rest are silent
			}
			if sent >= len(servers) {
				delay = min(2*delay, lastResend)
			}
			resend.Reset(delay)
			send()
		case reply := <-replies:
			if reply != nil {
				res := parseReply(reply, qtype)
				if res.code == 0 || res.code == NotFound {
					res.settled = ipv4
					if qtype == dns.TypeAAAA {
						res.settled = ipv6
					}
					return res
				}
				failure = res
			}
			failed++
			if sent < len(servers) {
				resend.Reset(delay)
				send()
			} else if failed == sent && failure.code != TimedOut {
				return failure
			}
		}
	}
}

func parseReply(reply *dns.Msg, qtype uint16) result {
	if reply.Rcode != dns.RcodeSuccess {
		return result{code: Code(reply.Rcode), denied: reply.Rcode == dns.RcodeNameError}
	}
	res := result{ttl: math.MaxInt64}
	for _, record := range reply.Answer {
		var ip net.IP
		switch record := record.(type) {
		case *dns.A:
			ip = record.A
		case *dns.AAAA:
			ip = record.AAAA
		case *dns.CNAME:
			res.alias = record.Target
		default:
			continue
		}
		header := record.Header()
		if addr, ok := netip.AddrFromSlice(ip); ok && header.Rrtype == qtype {
			res.addrs = append(res.addrs, addr.Unmap())
		}
		// A TTL with its top bit set means zero (RFC 2181, section 8).
		res.ttl = min(res.ttl, time.Duration(max(0, int32(header.Ttl)))*time.Second)
	}
	if len(res.addrs) == 0 {
		res.code = NotFound
	} else {
		res.alias = ""
	}
	return res
}
