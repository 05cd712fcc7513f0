package ssl

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

// attributeNames are OpenSSL's short names.
var attributeNames = map[string]string{
	"2.5.4.3": "CN", "2.5.4.4": "SN", "2.5.4.5": "serialNumber", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST",
	"2.5.4.9": "street", "2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "title", "2.5.4.13": "description",
	"2.5.4.15": "businessCategory", "2.5.4.16": "postalAddress", "2.5.4.17": "postalCode", "2.5.4.18": "postOfficeBox",
	"2.5.4.19": "physicalDeliveryOfficeName", "2.5.4.20": "telephoneNumber", "2.5.4.23": "facsimileTelephoneNumber",
	"2.5.4.26": "registeredAddress", "2.5.4.41": "name", "2.5.4.42": "GN", "2.5.4.43": "initials",
	"2.5.4.44": "generationQualifier", "2.5.4.45": "x500UniqueIdentifier", "2.5.4.46": "dnQualifier",
	"2.5.4.51": "houseIdentifier", "2.5.4.54": "dmdName", "2.5.4.65": "pseudonym", "2.5.4.72": "role",
	"2.5.4.97": "organizationIdentifier", "2.5.4.98": "c3", "2.5.4.99": "n3", "2.5.4.100": "dnsName",
	"1.2.840.113549.1.9.1": "emailAddress", "1.2.840.113549.1.9.2": "unstructuredName", "1.2.840.113549.1.9.8": "unstructuredAddress",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.3": "mail", "0.9.2342.19200300.100.1.9": "host",
	"0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.44": "uid",
	"1.3.6.1.4.1.311.60.2.1.1": "jurisdictionL", "1.3.6.1.4.1.311.60.2.1.2": "jurisdictionST", "1.3.6.1.4.1.311.60.2.1.3": "jurisdictionC",
	"1.2.643.3.131.1.1": "INN", "1.2.643.100.1": "OGRN", "1.2.643.100.3": "SNILS", "1.2.643.100.5": "OGRNIP",
}

// rawAttributeSET is one part of a name, with its values as they are encoded. encoding/asn1 goes by the suffix.
type rawAttributeSET []struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// distinguishedName prints a name as OpenSSL does: by RFC 2253, or in its legacy "/C=../CN=.." form.
func distinguishedName(der []byte, legacy bool) string {
	var raw []rawAttributeSET
	var decoded pkix.RDNSequence
	_, rawErr := asn1.Unmarshal(der, &raw)
	if _, err := asn1.Unmarshal(der, &decoded); err != nil || rawErr != nil {
		return ""
	}
	var parts []string
	for i, set := range raw {
		var pairs []string
		for j, attribute := range set {
			name, known := attributeNames[attribute.Type.String()]
			if !known {
				name = attribute.Type.String()
			}
			switch text, isText := decoded[i][j].Value.(string); {
			case legacy:
				pairs = append(pairs, name+"="+escapeAttribute(string(attribute.Value.Bytes), true))
			case known && isText:
				pairs = slices.Insert(pairs, 0, name+"="+escapeAttribute(text, false))
			default:
				pairs = slices.Insert(pairs, 0, fmt.Sprintf("%s=#%X", name, attribute.Value.FullBytes))
			}
		}
		parts = append(parts, strings.Join(pairs, "+"))
	}
	if legacy {
		return "/" + strings.Join(parts, "/")
	}
	slices.Reverse(parts)
	return strings.Join(parts, ",")
}

func escapeAttribute(value string, legacy bool) string {
	var out []byte
	for i := range len(value) {
		switch c := value[i]; {
		case (c < ' ' || c > '~') && legacy:
			out = fmt.Appendf(out, `\x%02X`, c)
		case c < ' ' || c > '~':
			out = fmt.Appendf(out, `\%02X`, c)
		case legacy && (c == '/' || c == '+'),
			!legacy && (strings.IndexByte(`,+"\<>;`, c) >= 0 || i == 0 && c == '#' || c == ' ' && (i == 0 || i == len(value)-1)):
			out = append(out, '\\', c)
		default:
			out = append(out, c)
		}
	}
	return string(out)
}
