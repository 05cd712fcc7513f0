package shdict

// TTL returns the milliseconds that key has left: 0 if it never expires, and
// less than 0 if it has expired but is not yet reclaimed. It does not count as
// a use.
func (d *Dict) TTL(key string) (int64, error) {
	hash, err := d.hashKey(key)
	if err != nil {
		return 0, err
	}
	d.lock()
	defer d.mu.Unlock()
	r := d.find(key, hash)
	if r == 0 {
		return 0, ErrNotFound
	}
	if expires := d.entry(r).expires; expires != 0 {
		return expires - d.now(), nil
	}
	return 0, nil
}

// Expire gives key ttl milliseconds from now, or no expiry if ttl is not
// positive. It does not count as a use.
func (d *Dict) Expire(key string, ttl int64) error {
	hash, err := d.hashKey(key)
	if err != nil {
		return err
	}
	d.lock()
	defer d.mu.Unlock()
	r := d.find(key, hash)
	if r == 0 {
		return ErrNotFound
	}
	d.entry(r).expires = d.deadline(ttl)
	return nil
}

// FlushAll expires every entry. Most stay in memory, where GetStale finds
// them, until they are reclaimed.
func (d *Dict) FlushAll() {
	d.lock()
	defer d.mu.Unlock()
	for r := d.oldest; r != 0; r = d.entry(r).newer {
		d.entry(r).expires = 1
	}
	// nginx frees three at once, which shows in what flush_expired counts.
	if d.oldest != 0 {
		d.remove(d.oldest)
		d.reclaim()
	}
}

// FlushExpired reclaims expired entries, at most limit if that is positive,
// and returns how many.
func (d *Dict) FlushExpired(limit int) int {
	d.lock()
	defer d.mu.Unlock()
	freed := 0
	for r := d.oldest; r != 0 && (limit <= 0 || freed < limit); {
		next := d.entry(r).newer
		if d.reclaimable(d.entry(r)) {
			d.remove(r)
			freed++
		}
		r = next
	}
	return freed
}

// Keys returns the unexpired keys, least recently used first, and at most
// limit of them if that is positive.
func (d *Dict) Keys(limit int) []string {
	d.lock()
	defer d.mu.Unlock()
	if limit <= 0 || limit > d.index.count {
		limit = d.index.count
	}
	keys := make([]string, 0, limit)
	for r := d.oldest; r != 0 && len(keys) < limit; r = d.entry(r).newer {
		if !d.reclaimable(d.entry(r)) {
			keys = append(keys, string(d.key(r)))
		}
	}
	return keys
}
