package scan

import (
	"cmp"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/restock/restock/internal/imageref"
)

type verdict int

const (
	no verdict = iota
	maybe
	sure
)

var (
	fileName     = regexp.MustCompile(`(?i)\.(png|jpe?g|gif|svg|ico|webp|iso|img|qcow2|ya?ml|json|conf|txt|sh|log|sock|pem|crt)$`)
	port         = regexp.MustCompile(`^(80|443|[1-9]\d{3,4})$`)
	version      = regexp.MustCompile(`^(v\d+|v?\d+\.\d+.*|latest|stable|[0-9a-f]{7,40})$`)
	fullVersion  = regexp.MustCompile(`^(v\d+\.\d+|\d+\.\d+\.\d+)([-_.].*)?$`)
	registryHost = regexp.MustCompile(`(^|[.-])(docker|quay|registry|reg|harbor|ecr|mcr|pkg|jfrog|artifactory|[a-z]*cr|cgr)[.-]|^localhost`)
	otherHost    = regexp.MustCompile(`(^|\.)(kubernetes\.io|github\.com|bitbucket\.org)$|^gitlab\.com$`)
	imageHint    = regexp.MustCompile(`(?i)image|(^|[-_])img($|[-_])`)
	otherHint    = regexp.MustCompile(`(?i)(policy|secrets?|host|addr|address|endpoint|url|server|service|port|dir|path|size|registry|tag|version)$`)
)

// judgeField judges the value of a field that is named for an image.
func judgeField(written string) (verdict, string) {
	ref, err := imageref.Parse(written)
	switch {
	case err != nil, fileName.MatchString(written), strings.HasPrefix(written, "oci://"):
		return no, ""
	case ref.Digest != "":
		return sure, ""
	case !strings.Contains(written, "/") && port.MatchString(ref.Tag):
		return maybe, "it may be a host and a port"
	case ref.Tag != "", namesHost(written) && registryHost.MatchString(ref.Host):
		return sure, ""
	case written == "true", written == "false", strings.Trim(written, "0123456789.") == "":
		return no, ""
	}
	return maybe, "it has no tag, and is not a container's"
}

func namesHost(written string) bool {
	first, _, ok := strings.Cut(strings.TrimPrefix(written, "docker://"), "/")
	return ok && imageref.LooksLikeHost(first)
}

// judgeWord judges a word in an argument or a variable. It is hinted if the
// flag or the variable is named for an image.
func judgeWord(written string, hinted bool) (verdict, string) {
	if !strings.ContainsAny(written, ":/") && !hinted {
		return no, ""
	}
	ref, err := imageref.Parse(written)
	hosted, nested := namesHost(written), strings.Contains(written, "/")
	switch {
	case err != nil, fileName.MatchString(ref.Path), otherHost.MatchString(ref.Host), strings.HasPrefix(ref.Tag, "NoSchedule"), ref.Tag == "NoExecute", ref.Tag == "PreferNoSchedule":
		return no, ""
	case ref.Digest != "":
		return sure, ""
	case ref.Tag == "" && hinted && nested:
		return maybe, "it has no tag, so the one that is used may be decided elsewhere"
	case ref.Tag == "", !nested && (ref.Path == "library/sha256" || ref.Path == "library/localhost" || strings.Contains(ref.Path, ".")):
		return no, ""
	case !nested && hinted && port.MatchString(ref.Tag):
		return maybe, "it may be a host and a port"
	case hinted, hosted && (registryHost.MatchString(ref.Host) || version.MatchString(ref.Tag)), nested && fullVersion.MatchString(ref.Tag):
		return sure, ""
	case port.MatchString(ref.Tag), !nested && !version.MatchString(ref.Tag):
		return no, ""
	}
	return maybe, "nothing but its shape says that it is an image"
}

var (
	word     = regexp.MustCompile("[^\\s\"'`;|<>]+")
	wordPart = regexp.MustCompile(`[^=,()\[\]{}]+`)
	url      = regexp.MustCompile(`[a-zA-Z][a-zA-Z0-9+.-]*://`)
)

func hints(name string) bool { return imageHint.MatchString(name) && !otherHint.MatchString(name) }

// words finds references within a value that belongs to the named flag or
// variable. It returns the flag that the value ends with, whose own value may
// be the next argument. With a doubt given, it takes only full names.
func (w *walker) words(n *yaml.Node, s scope, name, doubt string) (flag string) {
	if !strings.HasPrefix(name, "-") && hints(name) {
		flag = name // a variable's name covers all its words
	}
	for _, at := range word.FindAllStringIndex(n.Value, -1) {
		whole := n.Value[at[0]:at[1]]
		// What follows a URL's scheme is its own: a path, a query, a password.
		if scheme := url.FindStringIndex(whole); scheme != nil && whole[scheme[0]:scheme[1]] != "docker://" {
			whole = whole[:scheme[0]]
		}
		hinted := hints(name) || hints(flag)
		for _, part := range wordPart.FindAllStringIndex(whole, -1) {
			written := whole[part[0]:part[1]]
			if strings.HasPrefix(whole[part[1]:], "=") {
				hinted = hinted || hints(written)
				continue
			}
			verdict, why := judgeWord(written, hinted)
			if doubt != "" && (verdict != sure || !namesHost(written)) || verdict == no {
				continue
			}
			w.add(s, written, nameIn(n, at[0]+part[0], written), cmp.Or(doubt, s.doubt(), why))
		}
		if name = ""; strings.HasPrefix(whole, "-") && !strings.Contains(whole, "=") {
			name = whole
		}
	}
	return name
}
