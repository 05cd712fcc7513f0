package tlsopt

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"gateway/internal/net/certcheck"
)

// suite is a cipher suite up to TLS 1.2, with the OpenSSL aliases that select it.
type suite struct {
	id            uint16
	name, aliases string
}

const (
	ecdhe     = "ALL HIGH ECDH ECDHE EECDH kECDHE kEECDH "
	ecdheRSA  = ecdhe + "aRSA "
	ecdheDSA  = ecdhe + "ECDSA aECDSA "
	plainRSA  = "ALL HIGH RSA kRSA aRSA "
	gcm       = " AES AESGCM FIPS TLSv1.2"
	chacha    = "CHACHA20 TLSv1.2"
	cbcSHA1   = " AES CBC FIPS SHA SHA1"
	cbcSHA256 = " AES CBC FIPS SHA256 TLSv1.2"
)

// RC4 and 3DES are left out, as they are from OpenSSL's usual builds.
var suites = []suite{
	{tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, "ECDHE-ECDSA-AES256-GCM-SHA384", ecdheDSA + "AES256" + gcm},
	{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, "ECDHE-RSA-AES256-GCM-SHA384", ecdheRSA + "AES256" + gcm},
	{tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-ECDSA-CHACHA20-POLY1305", ecdheDSA + chacha},
	{tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-RSA-CHACHA20-POLY1305", ecdheRSA + chacha},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, "ECDHE-ECDSA-AES128-GCM-SHA256", ecdheDSA + "AES128" + gcm},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, "ECDHE-RSA-AES128-GCM-SHA256", ecdheRSA + "AES128" + gcm},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256, "ECDHE-ECDSA-AES128-SHA256", ecdheDSA + "AES128" + cbcSHA256},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256, "ECDHE-RSA-AES128-SHA256", ecdheRSA + "AES128" + cbcSHA256},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA, "ECDHE-ECDSA-AES256-SHA", ecdheDSA + "TLSv1 TLSv1.0 AES256" + cbcSHA1},
	{tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA, "ECDHE-RSA-AES256-SHA", ecdheRSA + "TLSv1 TLSv1.0 AES256" + cbcSHA1},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA, "ECDHE-ECDSA-AES128-SHA", ecdheDSA + "TLSv1 TLSv1.0 AES128" + cbcSHA1},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA, "ECDHE-RSA-AES128-SHA", ecdheRSA + "TLSv1 TLSv1.0 AES128" + cbcSHA1},
	{tls.TLS_RSA_WITH_AES_256_GCM_SHA384, "AES256-GCM-SHA384", plainRSA + "AES256" + gcm},
	{tls.TLS_RSA_WITH_AES_128_GCM_SHA256, "AES128-GCM-SHA256", plainRSA + "AES128" + gcm},
	{tls.TLS_RSA_WITH_AES_128_CBC_SHA256, "AES128-SHA256", plainRSA + "AES128" + cbcSHA256},
	{tls.TLS_RSA_WITH_AES_256_CBC_SHA, "AES256-SHA", plainRSA + "SSLv3 AES256" + cbcSHA1},
	{tls.TLS_RSA_WITH_AES_128_CBC_SHA, "AES128-SHA", plainRSA + "SSLv3 AES128" + cbcSHA1},
}

// matches reports whether the suite has every word of a rule such as "ECDHE+AESGCM".
func (s suite) matches(rule string) bool {
	words := strings.Split(rule, "+")
	if slices.Contains(words, "FIPS") && slices.Contains(words, "HIGH") {
		return false // OpenSSL takes them for two strengths, which no suite has at once
	}
	for _, word := range words {
		if word != s.name && word != tls.CipherSuiteName(s.id) && !slices.Contains(strings.Fields(s.aliases), word) {
			return false
		}
	}
	return true
}

// allowedAt reports whether OpenSSL uses the suite at a security level.
func (s suite) allowedAt(level int) bool {
	return (level < 3 || !s.matches("kRSA")) && (level < 4 || !s.matches("SHA1") && !s.matches("AES128"))
}

// Ciphers gives the suites of an OpenSSL cipher list that Go has, and the strength that
// its @SECLEVEL asks of certificates. Go chooses their order, and TLS 1.3's suites are always on.
func Ciphers(list string) (ids []uint16, strength certcheck.Strength, err error) {
	chosen, banned, level := map[uint16]bool{}, map[uint16]bool{}, 2
	rules := list
	if rest, ok := strings.CutPrefix(list, "DEFAULT"); ok { // it means nothing further on
		rules = "ALL:" + rest
	}
	for _, rule := range strings.FieldsFunc(strings.ReplaceAll(rules, "@", ":@"), func(c rune) bool { return strings.ContainsRune(":, ;", c) }) {
		if rule[0] == '@' && rule != "@STRENGTH" {
			digit, ok := strings.CutPrefix(rule, "@SECLEVEL=")
			if !ok || len(digit) != 1 || digit < "0" || digit > "5" {
				return nil, 0, fmt.Errorf(`SSL_CTX_set_cipher_list("%s") failed (invalid command "%s")`, list, rule)
			}
			level = int(digit[0] - '0')
		}
		for _, s := range suites {
			switch {
			case rule[0] == '+' || !s.matches(strings.TrimLeft(rule, "!-")):
			case rule[0] == '!':
				banned[s.id] = true
			default:
				chosen[s.id] = rule[0] != '-'
			}
		}
	}
	for _, s := range suites {
		if chosen[s.id] && !banned[s.id] && s.allowedAt(level) {
			ids = append(ids, s.id)
		}
	}
	if len(ids) == 0 {
		return nil, 0, fmt.Errorf(`SSL_CTX_set_cipher_list("%s") failed (no cipher in it is supported)`, list)
	}
	return ids, certcheck.Level(level), nil
}

// CipherName is a suite as $ssl_cipher gives it.
func CipherName(id uint16) string {
	if i := slices.IndexFunc(suites, func(s suite) bool { return s.id == id }); i >= 0 {
		return suites[i].name
	}
	return tls.CipherSuiteName(id)
}
