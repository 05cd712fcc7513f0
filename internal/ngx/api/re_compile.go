package ngxapi

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/regex"
)

type reSettings struct{ cacheSize, matchLimit int }

var reSettingsKey = config.NewSettings[reSettings](nil)

// RegexDirectives returns the directives that tune ngx.re.
func RegexDirectives() []config.Directive {
	return []config.Directive{
		reSettingsKey.Number("lua_regex_cache_max_entries", nginxconf.HTTP|nginxconf.Stream, "1024", func(c *reSettings) *int { return &c.cacheSize }),
		reSettingsKey.Number("lua_regex_match_limit", nginxconf.HTTP|nginxconf.Stream, "0", func(c *reSettings) *int { return &c.matchLimit }),
	}
}

type reCacheKey struct {
	pattern string
	flags   regex.Flags
}

// reCache holds a worker's compiled patterns, with or without the flag o. Once
// recent is half the allowed size it replaces older, so that patterns built
// from input cannot push out those in constant use.
type reCache struct {
	reSettings
	recent, older map[reCacheKey]*regex.Regexp
}

var reCaches luart.Key[*reCache]

func newReCache(L *lua.LState) *reCache {
	return &reCache{reSettings: *reSettingsKey.Of(EnvOf(L).Scope()), recent: map[reCacheKey]*regex.Regexp{}}
}

func (c *reCache) compile(key reCacheKey) (re *regex.Regexp, err error) {
	re = c.recent[key]
	if re != nil {
		return re, nil
	}
	key.pattern = strings.Clone(key.pattern)
	re = c.older[key]
	if re == nil {
		re, err = regex.Compile(key.pattern, key.flags)
		if err != nil {
			return nil, err
		}
	}
	if c.cacheSize > 0 {
		if 2*len(c.recent) >= c.cacheSize {
			c.recent, c.older = map[reCacheKey]*regex.Regexp{}, c.recent
		}
		c.recent[key] = re
	}
	return re, nil
}

var reFlags = [256]regex.Flags{
	'a': regex.Anchored, 'd': regex.Longest, 'D': regex.DupNames, 'i': regex.Caseless, 'J': regex.JavaScript,
	'm': regex.Multiline, 's': regex.DotAll, 'u': regex.UTF8, 'U': regex.UTF8, 'x': regex.Extended,
}

// prepare reads the subject and the pattern from arguments 1 and 2, and the flags
// from argument flagsAt.
func (s *reSearch) prepare(L *lua.LState, flagsAt int) (err error) {
	s.subject = lval.ToString(L, L.Get(1))
	if lval.Truthy(L.Get(flagsAt)) {
		letters := lval.CheckString(L, flagsAt)
		for i, c := range []byte(letters) {
			if reFlags[c] == 0 && c != 'o' && c != 'j' {
				lval.Errorf(L, `unknown flag "%s" (flags "%s")`, letters[i:i+1], letters)
			}
			s.flags |= reFlags[c]
			s.options.NoUTF8Check = s.options.NoUTF8Check || c == 'U'
		}
	}
	cache := reCaches.Get(L, newReCache)
	if s.flags&regex.Longest == 0 { // PCRE's longest match ignores the limit; ours keeps the default one
		s.options.MatchLimit = cache.matchLimit
	}
	s.Regexp, err = cache.compile(reCacheKey{lval.CheckString(L, 2), s.flags})
	return err
}
