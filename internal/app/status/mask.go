package status

import (
	"regexp"
	"strings"
	"sync"
)

const (
	// maxExcerpt is what the page shows of a message, and maxMasked what is read of it, in bytes.
	maxExcerpt, maxMasked = 400, 4096

	// assigned follows a name, in a header, a table, JSON or JSON within a string.
	assigned = `\\?["']?[ \t]*[=:]\s*`
	quoted   = `"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|\\"[^"]*"?`
)

// secrets each keep their two groups, and lose what is between them.
var secrets = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		// The second form is a password with a slash in it, which a port cannot be.
		regexp.MustCompile(`(://)(?:[^/\s]*|[^/\s:\[]*:\d*[^\d/\s]\S*)(@)`),
		regexp.MustCompile(`([?&;][^\s?&="]+=)[^\s&"]+()`),
		regexp.MustCompile(`(?i)(authorization` + assigned + `)(?:` + quoted + `|(?:[\w-]+ )?[^\s,]+(?:, ?\w+=[^\s,]+)*)()`),
		regexp.MustCompile(`(?i)(cookie` + assigned + `)(?:` + quoted + `|[^\s;]+(?:; *[^\s;=]+=[^\s;]*)*)()`),
		regexp.MustCompile(`(?i)(\b(?:bearer|basic) )[\w.~+/=-]{8,}()`),
		regexp.MustCompile(`(?i)((?:pass(?:word|wd|phrase)|(?:\b|_|require)pass|pwd|secret|token|(?:api|secret|access|private)[_-]?key)` +
			assigned + `)(?:` + quoted + `|[^\s,;&]+)()`),
	}
})

// Mask hides what looks like a credential: a URL's user, parameters and query values, and
// whatever follows a word such as "password=".
func Mask(text string) string {
	for _, secret := range secrets() {
		text = secret.ReplaceAllString(text, "${1}***${2}")
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Excerpt masks a message and then cuts it. A URL that was cut before its "@" would show its password.
func Excerpt(message string) string {
	message = Mask(message[:min(len(message), maxMasked)])
	if len(message) > maxExcerpt {
		return strings.ToValidUTF8(message[:maxExcerpt], "") + "…"
	}
	return message
}
