package passwd

import "testing"

// The hashes come from libxcrypt and openssl.
func TestMatches(t *testing.T) {
	for _, c := range [][2]string{
		{"abNANd1rDfiNc", "secret"},
		{"Z/HisFZJrLh1.", "p4$$w0rd"},
		{"..X8NBuQ4l6uQ", ""},
		{"$1$saltsalt$9xy1btjgzLYfb7hivXtC//", "secret"},
		{"$1$s$lPvRXf9Jgu/o7JLdA9ZLG/", "a password that is longer than any one of the digests that are made of it"},
		{"$5$salt$kpa26zwgX83BPSR8d7w93OIXbFt/d3UOTZaAu5vsTM6", "secret"},
		{"$5$rounds=1200$0123456789abcdef$sj4G9NlwhHWFl3anGVYUjnC89D5P0giFbIpzOe.LeT/", "a password that is longer than any one of the digests that are made of it"},
		{"$6$salt$egUxKNxDs8kPfh8iPMNcosMhb2eWah6d3R44JDm5Rj/j/XWR5E33QPd0YmHXoDHOIDR6kL5D3JcQcz0O8FHE00", "secret"},
		{"$6$rounds=1000$x$JUgHESfT/mKR2X.Qz/PrkEgBINN.wbH/GsJhhFRcgrb0a4MjVYFixxXtKicccBbv9PSG/n1kVdpVqZiR7Brv1.", ""},
		{"$2y$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW", "secret"},
		{"$2b$04$abcdefghijklmnopqrstuuhLs2FTTXh4aTzDmos5X8XImgHYf5TbO", "é"},
		{"$apr1$pepper$zfWWBLilXnzFotEbSQE5H.", "secret"},
		{"{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=", "secret"},
		{"{SSHA}dj2lH1ocucmj5OQsjP6mQrVx6FhOYUNs", "secret"},
		{"{PLAIN}secret", "secret"},
	} {
		hash, password := c[0], c[1]
		if ok, err := Matches(hash, password); !ok || err != nil {
			t.Errorf("%s refuses its password: %v", hash, err)
		}
		if ok, err := Matches(hash, "x"+password); ok || err != nil {
			t.Errorf("%s with a wrong password: %v, %v", hash, ok, err)
		}
	}
}

func TestMalformedHashesMatchNothing(t *testing.T) {
	for _, hash := range []string{"", "*", "!", "a", "a!", "!a", "secret", "$", "$y$j9T$a$b", "$5$", "$6$rounds=x", "$apr1$", "$2y$", "{SSHA}", "{SHA}"} {
		for _, password := range []string{"", "secret", hash} {
			if ok, _ := Matches(hash, password); ok {
				t.Errorf("%q accepts %q", hash, password)
			}
		}
	}
}
