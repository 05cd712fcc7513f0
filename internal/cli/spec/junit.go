package spec

import (
	"encoding/xml"
	"strings"
)

type junitCounts struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Skipped  int     `xml:"skipped,attr"`
	Time     float64 `xml:"time,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr"`
	Time    float64       `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
	Skipped *struct{}     `xml:"skipped"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (c *junitCounts) count(test junitCase) {
	c.Tests++
	c.Time = float64(int64((c.Time+test.Time)*1000+0.5)) / 1000
	if test.Failure != nil {
		c.Failures++
	} else if test.Skipped != nil {
		c.Skipped++
	}
}

// junit returns the results in JUnit's XML, with a suite for each file.
func (r *report) junit() []byte {
	var all junitSuites
	for _, test := range r.results {
		name := r.relative(test.file)
		if len(all.Suites) == 0 || all.Suites[len(all.Suites)-1].Name != name {
			all.Suites = append(all.Suites, &junitSuite{Name: name})
		}
		c := junitCase{Name: test.name, Class: name, File: name, Line: test.line, Time: float64(test.took.Milliseconds()) / 1000}
		switch test.status {
		case failed:
			message, _, _ := strings.Cut(test.failures[0].message, "\n")
			c.Failure = &junitFailure{message, r.describe(test)}
		case pending:
			c.Skipped = &struct{}{}
		}
		suite := all.Suites[len(all.Suites)-1]
		suite.Cases = append(suite.Cases, c)
		suite.count(c)
		all.count(c)
	}
	text, _ := xml.MarshalIndent(all, "", "  ") // These types always encode.
	return []byte(xml.Header + string(text) + "\n")
}
