package certcheck

import (
	"encoding/asn1"
	"regexp"
	"strings"
)

// The kinds of GeneralName that constraints can be checked for.
const (
	tagEmail     = 1
	tagDNS       = 2
	tagDirectory = 4
	tagURI       = 6
	tagIP        = 7
)

// generalName is a name of one kind. A directory name's text is canonical.
type generalName struct {
	tag  int
	text string
}

func nameOf(raw asn1.RawValue) generalName {
	if raw.Tag == tagDirectory {
		return generalName{raw.Tag, string(canonical(raw.Bytes))}
	}
	return generalName{raw.Tag, string(raw.Bytes)}
}

type subtree struct {
	Base    asn1.RawValue
	Minimum int `asn1:"optional,tag:0"`
	Maximum int `asn1:"optional,tag:1,default:-1"`
}

type nameConstraints struct {
	Permitted []subtree `asn1:"optional,tag:0"`
	Excluded  []subtree `asn1:"optional,tag:1"`
}

// maxComparisons bounds the work that one chain's constraints can cause.
const maxComparisons = 1 << 16

func (v *verification) checkNameConstraints() {
	var above []nameConstraints
	subtrees, comparisons := 0, 0
	for i := len(v.chain) - 1; i >= 0; i-- {
		c := v.chain[i]
		if len(above) > 0 && (i == 0 || !c.selfIssued()) {
			names, ok := c.constrainedNames(i == 0)
			comparisons += subtrees * len(names)
			if !ok || comparisons > maxComparisons {
				v.fail(errNoCertificate)
				return
			}
			for _, constraints := range above {
				v.fail(constraints.check(names))
			}
		}
		if der := extension(c.Extensions, oidNameConstraints); der != nil {
			var constraints nameConstraints
			v.failIf(!decode(der, &constraints), errExtension)
			above, subtrees = append(above, constraints), subtrees+len(constraints.Permitted)+len(constraints.Excluded)
		}
	}
}

// hostLike is a common name that counts as a DNS name. OpenSSL leaves out those
// with a star, though it matches hosts against them.
var hostLike = regexp.MustCompile(`^[\w*]([\w*-]*[\w*])?(\.\w([\w-]*\w)?)+$`)

func (c *link) constrainedNames(leaf bool) (names []generalName, ok bool) {
	if c.subject != "" {
		names = append(names, generalName{tagDirectory, string(c.subject)})
	}
	for _, address := range subjectValues(c.Certificate, oidEmail) {
		names = append(names, generalName{tagEmail, address})
	}
	var alternatives []asn1.RawValue
	if c.has(oidAltNames) && !decode(extension(c.Extensions, oidAltNames), &alternatives) {
		return nil, false
	}
	for _, raw := range alternatives {
		names = append(names, nameOf(raw))
	}
	for _, name := range subjectValues(c.Certificate, oidCommonName) {
		if leaf && len(c.DNSNames) == 0 && hostLike.MatchString(name) {
			names = append(names, generalName{tagDNS, name})
		}
	}
	return names, true
}

func (nc nameConstraints) check(names []generalName) *Error {
	for _, name := range names {
		switch limited, inside, problem := search(nc.Permitted, name); {
		case problem != nil:
			return problem
		case limited && !inside:
			return errNotPermitted
		}
		switch _, inside, problem := search(nc.Excluded, name); {
		case problem != nil:
			return problem
		case inside:
			return errExcluded
		}
	}
	return nil
}

// search reports whether any subtree is of the name's kind, and whether one holds it.
func search(subtrees []subtree, name generalName) (limited, inside bool, problem *Error) {
	for _, tree := range subtrees {
		if tree.Base.Tag != name.tag {
			continue
		}
		if tree.Minimum != 0 || tree.Maximum != -1 {
			return true, false, errSubtreeBounds
		}
		limited = true
		if !inside && problem == nil {
			inside, problem = name.within(nameOf(tree.Base).text)
		}
	}
	return limited, inside, problem
}

func (n generalName) within(base string) (bool, *Error) {
	switch n.tag {
	case tagDirectory:
		if strings.HasPrefix(n.text, "#") || strings.HasPrefix(base, "#") {
			return false, errNameSyntax
		}
		return strings.HasPrefix(n.text, base), nil
	case tagDNS:
		return base == "" || hostWithin(n.text, base) || base[0] != '.' && hostWithin(n.text, "."+base), nil
	case tagEmail:
		at, baseAt := strings.LastIndexByte(n.text, '@'), strings.LastIndexByte(base, '@')
		if at < 0 {
			return false, errNameSyntax
		}
		return (baseAt <= 0 || base[:baseAt] == n.text[:at]) && hostWithin(n.text[at+1:], base[baseAt+1:]), nil
	case tagURI:
		_, rest, _ := strings.Cut(n.text, "://")
		host, _, _ := strings.Cut(rest, "/")
		host, _, _ = strings.Cut(host[strings.LastIndexByte(host, '@')+1:], ":")
		if host == "" {
			return false, errNameSyntax
		}
		return hostWithin(host, base), nil
	case tagIP:
		return addressWithin(n.text, base), nil
	}
	return false, errConstraintType
}

// hostWithin matches one host or, if base begins with a dot, those under a domain.
func hostWithin(host, base string) bool {
	host, base = lowerASCII(host), lowerASCII(base)
	return host == base || strings.HasPrefix(base, ".") && strings.HasSuffix(host, base)
}

// addressWithin matches an address's bytes against those of a network and its mask.
func addressWithin(address, base string) bool {
	if len(base) != 2*len(address) {
		return false
	}
	for i := range len(address) {
		if (address[i]^base[i])&base[len(address)+i] != 0 {
			return false
		}
	}
	return true
}
