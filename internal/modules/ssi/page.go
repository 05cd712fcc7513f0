package ssi

import (
	"sync"
	"sync/atomic"

	"gateway/internal/regex"
	"gateway/internal/sys/ascii"
)

// page is what a document shares with those that it includes, which may run at the same time.
type page struct {
	includes atomic.Int32

	mu        sync.Mutex
	variables map[string]string
	captures  []string
	blocks    map[string][]byte
}

func (p *page) variable(name string) (string, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(name) == 1 && name[0]-'0' < 10 && int(name[0]-'0') < len(p.captures) {
		return p.captures[name[0]-'0'], true
	}
	value, ok := p.variables[name]
	return value, ok
}

func (p *page) set(name, value string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.variables[name] = value
}

func (p *page) block(name string) ([]byte, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	text, ok := p.blocks[name]
	return text, ok
}

// addBlock keeps the first block of each name.
func (p *page) addBlock(name string, text []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, taken := p.blocks[name]; !taken {
		p.blocks[name] = text
	}
}

// match makes the groups of a match variables.
func (p *page) match(pattern, subject string) (bool, error) {
	re, err := regex.Compile(pattern, 0)
	if err != nil {
		return false, err
	}
	offsets, err := re.Find(subject, 0, nil)
	if offsets == nil {
		return false, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	groups, used := make([]string, len(re.Names())), 0
	for i, name := range re.Names() {
		if offsets[2*i] >= 0 {
			groups[i], used = subject[offsets[2*i]:offsets[2*i+1]], i+1
		}
		if name != "" {
			p.variables[ascii.Lower(name)] = groups[i]
		}
	}
	p.captures = groups[:used]
	return true, nil
}
