package supervisor

import (
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"gateway/internal/sys/hostio"
)

var errOutOfTurn = errors.New("the supervisor did not expect this request")

// answer is the whole of what a child can make root do.
func (s *supervisor) answer(c *process, q request) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.child != c {
		return failed(errOutOfTurn)
	}
	switch q.Op {
	case opGreet:
		return reply{Greeting: &Greeting{Command: s.opts.Command, Restarts: s.restarts, First: s.inForce == nil, Daemon: s.opts.Started != nil}}
	case opBegin:
		return s.begin(c)
	case opOpenLog:
		return s.openLog(c, q.Path)
	case opListen:
		return s.listen(c, q.Spec, q.Number)
	case opReady:
		c.ready = time.Now()
		s.announce()
	case opDraining:
		c.draining = true
		s.closeSocketsIfDone()
	case opRetire:
		s.retired = slices.DeleteFunc(s.retired, func(p *plan) bool { return p.id == q.Number })
		s.closeUnused()
	case opKeep:
		for _, p := range []*plan{c.loading, s.inForce} {
			if p != nil && p.id == q.Number {
				p.keep(q.Path, q.Data, c.confined)
			}
		}
	case opAbort:
		s.abort(c)
	default:
		if c.loading == nil {
			return failed(errOutOfTurn)
		}
		return s.answerLoad(c, c.loading, q)
	}
	return reply{}
}

// extends reports whether what c asks for joins its plan: it has root's rights
// anyway, and is reading the configuration from disk.
func (s *supervisor) extends(c *process) bool {
	return c.loading != nil && c.loading != s.inForce && !c.confined
}

func (s *supervisor) answerLoad(c *process, p *plan, q request) reply {
	switch q.Op {
	case opReadFile:
		return s.recall(c, p.files, q.Path, readFile)
	case opGlob:
		return s.recall(c, p.globs, q.Path, glob)
	case opMakeDir:
		if s.extends(c) {
			p.folders[q.Path] = true
		}
		return failed(makeFolder(c, p, q.Path))
	case opDescribe:
		if s.extends(c) && q.Settings != nil {
			p.settings = *q.Settings
			p.carryDicts(s.inForce)
		}
		return failed(p.failure)
	case opDict:
		return openDict(p, q.Path)
	case opConfine:
		return failed(s.confine(c, q.Number))
	case opCommit:
		return failed(s.commit(c))
	}
	return failed(errOutOfTurn)
}

// unlocked runs what may block, such as opening a pipe that has no reader, and
// reports whether c is still the child. Signals are heard meanwhile.
func (s *supervisor) unlocked(c *process, slow func()) bool {
	s.mu.Unlock()
	slow()
	s.mu.Lock()
	return s.child == c
}

func (s *supervisor) begin(c *process) reply {
	first := !c.begun
	if c.loading != nil || !first && !s.reloadWanted {
		return failed(errOutOfTurn)
	}
	c.begun = true
	if first && !c.fresh {
		p := s.inForce
		c.loading = p
		return reply{Load: &Load{
			ID: p.id, Again: true, AsUser: !p.trusted, Addresses: p.settings.Addresses,
			Code: maps.Clone(p.code), RootCode: p.rootCode, Sealed: p.rootCode != nil,
		}}
	}
	s.reloadWanted = s.reloadWanted && first
	s.loads++
	p := newPlan(s.loads, !c.confined)
	if c.confined && !s.unlocked(c, func() { p.survey(s.opts.Survey) }) {
		return failed(errOutOfTurn)
	}
	p.carryDicts(s.inForce)
	c.loading = p
	return reply{Load: &Load{ID: p.id, Addresses: p.settings.Addresses}}
}

// recall answers from what root read, so that a file that changes meanwhile changes nothing.
func (s *supervisor) recall(c *process, answers map[string]reply, key string, find func(string) reply) reply {
	r, known := answers[key]
	if !known && !s.extends(c) {
		return failed(errNotNamed)
	}
	if !known && s.unlocked(c, func() { r = find(key) }) {
		answers[key] = r
	}
	return r
}

func makeFolder(c *process, p *plan, path string) error {
	if !p.folders[path] {
		return errNotNamed
	}
	if err := (hostio.Direct{}).MakeDir(path); err != nil || !c.confined {
		return err
	}
	return hostio.GiveDir(path, c.uid)
}

func openDict(p *plan, name string) reply {
	if _, named := p.settings.Dicts[name]; !named {
		return failed(errNotNamed)
	}
	if p.dicts[name].memory == nil {
		memory, err := hostio.MemoryFile("dictionary")
		if err != nil {
			return failed(err)
		}
		p.dicts[name] = dict{memory: memory}
	}
	file, err := hostio.Duplicate(p.dicts[name].memory)
	if err != nil {
		return failed(err)
	}
	return reply{file: file, Carried: p.dicts[name].carried}
}

func (s *supervisor) confine(c *process, uid int) error {
	if c.confined {
		return errOutOfTurn
	}
	for path := range c.loading.folders {
		if err := hostio.GiveDir(path, uid); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	if s.extends(c) {
		c.loading.rootCode = maps.Clone(c.loading.code)
	}
	c.confined, c.uid = true, uid
	return nil
}

func (s *supervisor) commit(c *process) error {
	p := c.loading
	if err := errors.Join(p.failure, checkDistinct(p.settings.Sockets)); err != nil {
		return err
	}
	if p != s.inForce {
		if err := s.writePid(p.settings.PidFile); err != nil {
			return err
		}
		if s.inForce != nil {
			s.inForce.closeDicts(p)
			if c.committed {
				s.retired = append(s.retired, &plan{id: s.inForce.id, logs: s.inForce.logs})
			}
		}
		s.inForce = p
	}
	c.loading, c.committed, s.reopenWanted = nil, true, false
	s.stopStandby()
	s.closeUnused()
	s.openOwnLog()
	return nil
}

func (s *supervisor) abort(c *process) {
	if c.loading != nil && c.loading != s.inForce {
		c.loading.closeDicts(s.inForce)
	}
	c.loading = nil
	s.closeUnused()
}

// plans returns every configuration that is loading, in force or draining.
func (s *supervisor) plans() []*plan {
	all := append(slices.Clone(s.retired), s.inForce)
	if s.child != nil {
		all = append(all, s.child.loading)
	}
	return slices.DeleteFunc(all, func(p *plan) bool { return p == nil })
}

func (s *supervisor) closeUnused() {
	// Until a configuration is in force, inherited sockets have to stay.
	if s.inForce != nil {
		s.closeSockets(s.namesSocket)
	}
	for path, log := range s.logs {
		if !s.namesLog(path) {
			log.close()
			delete(s.logs, path)
		}
	}
}
