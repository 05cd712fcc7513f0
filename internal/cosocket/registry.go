package cosocket

import (
	"maps"
	"slices"
	"sync"
)

// A Registry knows the pools of all workers, so that they can be shown while
// the workers are busy. The zero value is ready.
type Registry struct {
	mu  sync.Mutex
	all []*Pools
}

// NewPools returns the pools for one more worker. A nil Registry does not record them.
func (r *Registry) NewPools() *Pools {
	ps := &Pools{registry: r}
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.all = append(r.all, ps)
	}
	return ps
}

func (r *Registry) remove(ps *Pools) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.all = slices.DeleteFunc(r.all, func(other *Pools) bool { return other == ps })
	}
}

// PoolInfo sums the pools of all workers for one target.
type PoolInfo struct {
	// Target is host:port or unix:path. The names that scripts give to pools are
	// left out, since they often hold a password.
	Target                      string
	Size, Active, Idle, Waiting int
}

// Snapshot lists the pools by target.
func (r *Registry) Snapshot() []PoolInfo {
	r.mu.Lock()
	all := slices.Clone(r.all)
	r.mu.Unlock()
	sums := map[string]PoolInfo{}
	for _, ps := range all {
		ps.mu.Lock()
		for _, p := range ps.byKey {
			target := p.target.String()
			sum := sums[target]
			sums[target] = PoolInfo{target, sum.Size + p.size, sum.Active + p.active, sum.Idle + p.idle.Len(), sum.Waiting + len(p.queue)}
		}
		ps.mu.Unlock()
	}
	infos := make([]PoolInfo, 0, len(sums))
	for _, target := range slices.Sorted(maps.Keys(sums)) {
		infos = append(infos, sums[target])
	}
	return infos
}
