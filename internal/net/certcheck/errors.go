package certcheck

import "strconv"

// An Error is one of OpenSSL's X509_V_ERR results.
type Error struct {
	Code int
	Text string
}

func (e *Error) Error() string { return strconv.Itoa(e.Code) + ": " + e.Text }

// UnknownIssuer reports whether the problem is one that "ssl_verify_client optional_no_ca" forgives.
func (e *Error) UnknownIssuer() bool {
	return e == errSelfSigned || e == errUntrustedRoot || e == errNoIssuer || e == errUnverifiable
}

var (
	errNoCertificate  = &Error{1, "unspecified certificate verification error"}
	errNoRoot         = &Error{2, "unable to get issuer certificate"}
	errNoCRL          = &Error{3, "unable to get certificate CRL"}
	errSignature      = &Error{7, "certificate signature failure"}
	errCRLSignature   = &Error{8, "CRL signature failure"}
	errTooEarly       = &Error{9, "certificate is not yet valid"}
	errExpired        = &Error{10, "certificate has expired"}
	errCRLTooEarly    = &Error{11, "CRL is not yet valid"}
	errCRLExpired     = &Error{12, "CRL has expired"}
	errSelfSigned     = &Error{18, "self-signed certificate"}
	errUntrustedRoot  = &Error{19, "self-signed certificate in certificate chain"}
	errNoIssuer       = &Error{20, "unable to get local issuer certificate"}
	errUnverifiable   = &Error{21, "unable to verify the first certificate"}
	errTooLong        = &Error{22, "certificate chain too long"}
	errRevoked        = &Error{23, "certificate revoked"}
	errPathLength     = &Error{25, "path length constraint exceeded"}
	errPurpose        = &Error{26, "unsuitable certificate purpose"}
	errNoCertSign     = &Error{32, "key usage does not include certificate signing"}
	errCritical       = &Error{34, "unhandled critical extension"}
	errNoCRLSign      = &Error{35, "key usage does not include CRL signing"}
	errCRLCritical    = &Error{36, "unhandled critical CRL extension"}
	errProxy          = &Error{40, "proxy certificates not allowed, please set the appropriate flag"}
	errExtension      = &Error{41, "invalid or inconsistent certificate extension"}
	errCRLScope       = &Error{44, "different CRL scope"}
	errNotPermitted   = &Error{47, "permitted subtree violation"}
	errExcluded       = &Error{48, "excluded subtree violation"}
	errSubtreeBounds  = &Error{49, "name constraints minimum and maximum not supported"}
	errConstraintType = &Error{51, "unsupported name constraint type"}
	errNameSyntax     = &Error{53, "unsupported or invalid name syntax"}
	errWeakKey        = &Error{66, "EE certificate key too weak"}
	errWeakIssuerKey  = &Error{67, "CA certificate key too weak"}
	errWeakDigest     = &Error{68, "CA signature digest algorithm too weak"}
	errNotCA          = &Error{79, "invalid CA certificate"}
)
