// Package passwd checks a password against the hashes found in htpasswd files.
// It reads no files and knows nothing of HTTP.
//
// The crypt schemes are written here because the Go libraries lack $apr1$ and DES
// (go-crypt), or refuse hashes that libxcrypt makes from rounds= and a short salt (GehirnInc).
package passwd

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"strings"

	"golang.org/x/crypto/bcrypt"
)

// ErrUnknownScheme reports a hash in a form that is not supported.
var ErrUnknownScheme = errors.New("unsupported password hash")

// MaxLength is the longest password that can match, as in libxcrypt. The cost
// of the $5$ and $6$ schemes grows with the square of the length.
const MaxLength = 511

// alphabet is the base 64 of crypt(3).
const alphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// Matches reports whether hash was made from password. It knows {PLAIN}, {SHA},
// {SSHA}, $apr1$, $1$, $5$, $6$, bcrypt and the traditional DES crypt.
func Matches(hash, password string) (bool, error) {
	if len(password) > MaxLength {
		return false, nil
	}
	var made string
	switch has := func(prefix string) bool { return strings.HasPrefix(hash, prefix) }; {
	case has("{PLAIN}"):
		made = "{PLAIN}" + password
	case has("{SHA}"):
		made = "{SHA}" + saltedSHA(password, nil)
	case has("{SSHA}"):
		stored, err := base64.StdEncoding.DecodeString(hash[len("{SSHA}"):])
		if err != nil || len(stored) < sha1.Size {
			return false, nil //nolint:nilerr // as in nginx, it is a hash that no password has
		}
		made = "{SSHA}" + saltedSHA(password, stored[sha1.Size:])
	case has("$apr1$"):
		made = md5Crypt("$apr1$", hash, []byte(password))
	case has("$1$"):
		made = md5Crypt("$1$", hash, []byte(password))
	case has("$5$"):
		made = shaCrypt(sha256.New(), hash, []byte(password))
	case has("$6$"):
		made = shaCrypt(sha512.New(), hash, []byte(password))
	case has("$2"):
		err := bcrypt.CompareHashAndPassword([]byte(hash), []byte(password))
		if errors.Is(err, bcrypt.ErrMismatchedHashAndPassword) {
			return false, nil
		}
		return err == nil, err
	case has("$"), has("_"):
		return false, ErrUnknownScheme
	case len(hash) < 2 || strings.Trim(hash[:2], alphabet) != "":
		return false, nil // such as "*" or "!", which lock an account
	default:
		made = desCrypt(hash[:2], password)
	}
	return subtle.ConstantTimeCompare([]byte(made), []byte(hash)) == 1, nil
}

func saltedSHA(password string, salt []byte) string {
	sum := sha1.Sum(append([]byte(password), salt...))
	return base64.StdEncoding.EncodeToString(append(sum[:], salt...))
}
