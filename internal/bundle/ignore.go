package bundle

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
)

// ignoreFile has .gitignore's syntax and overrules the one beside it.
const ignoreFile = ".rankyardignore"

// ignoreRules follow gitignore(5): the last that matches decides.
type ignoreRules []ignoreRule

type ignoreRule struct {
	folder      string // of its file, with a trailing slash; empty at the top
	glob        string
	onlyFolders bool
	negated     bool
}

// inheritedRules returns the rules that the enclosing git repository sets above
// root, and root's path in it. They are dropped if they ignore root itself: whoever
// submits from a scratch folder wants it shipped.
func inheritedRules(root string) (rules ignoreRules, base string, err error) {
	top := root
	for !exists(top, ".git") {
		if top == filepath.Dir(top) {
			return nil, "", nil
		}
		top = filepath.Dir(top)
	}
	if rules, err = rules.with(top, "", ".git/info/exclude"); err != nil || top == root {
		return rules, "", err
	}
	for name := range strings.SplitSeq(strings.Trim(root[len(top):], "/"), "/") {
		if rules, err = rules.with(filepath.Join(top, base), base, ".gitignore", ignoreFile); err != nil {
			return nil, "", err
		}
		if base = filepath.Join(base, name); rules.ignore(base, true) {
			return nil, "", nil
		}
	}
	return rules, base, nil
}

// with adds the rules of those named files that exist in a folder.
func (rules ignoreRules) with(absolute, relative string, names ...string) (ignoreRules, error) {
	rules = slices.Clip(rules)
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(absolute, name))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) { // .git is a file in a worktree
			continue
		}
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(strings.TrimPrefix(string(content), "\uFEFF")) {
			if rule, ok := parseRule(line); ok {
				rule.folder = strings.TrimPrefix(relative+"/", "/")
				rules = append(rules, rule)
			}
		}
	}
	return rules, nil
}

var literalBraces = strings.NewReplacer("{", `\{`, "}", `\}`)

func parseRule(line string) (rule ignoreRule, ok bool) {
	line = strings.TrimRight(line, "\r\n")
	glob := strings.TrimRight(line, " ")
	if strings.HasSuffix(glob, `\`) && len(glob) < len(line) {
		glob += " "
	}
	if glob == "" || glob[0] == '#' {
		return rule, false
	}
	glob, rule.negated = strings.CutPrefix(glob, "!")
	glob, rule.onlyFolders = strings.CutSuffix(glob, "/")
	if !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	if strings.HasSuffix(glob, "/**") {
		glob += "/*" // what is inside, not the folder itself
	}
	rule.glob = literalBraces.Replace(strings.TrimPrefix(glob, "/"))
	return rule, doublestar.ValidatePattern(rule.glob)
}

func (rules ignoreRules) ignore(path string, isFolder bool) bool {
	for _, rule := range slices.Backward(rules) {
		if (isFolder || !rule.onlyFolders) && doublestar.MatchUnvalidated(rule.glob, strings.TrimPrefix(path, rule.folder)) {
			return !rule.negated
		}
	}
	return false
}
