// Package syntax parses SQL in Flink's dialect. The grammar is in the tags of its types.
package syntax

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// The limits of a text.
const (
	MaxTextBytes = 1 << 20
	// MaxTokens is for each statement.
	MaxTokens = 20_000
	// MaxNesting counts brackets and CASE.
	MaxNesting = 64
)

// reserved has the words that are names only in backticks.
const reserved = ` ALL AND ARRAY AS BETWEEN BY CASE CAST CREATE CROSS DISTINCT ELSE END ESCAPE EXCEPT EXISTS FALSE FETCH FOR FROM
	FULL GROUP HAVING IN INNER INSERT INTERSECT INTERVAL INTO IS JOIN LEFT LIKE LIMIT NOT NULL OFFSET ON OR ORDER OUTER OVER PARTITION
	PRIMARY RIGHT ROW SELECT TABLE THEN TRUE UNION UNNEST USING VALUES WHEN WHERE WINDOW WITH `

// unsupported has the reserved words of what Flink has and we lack.
const unsupported = ` CUBE GROUPING LATERAL MATCH_RECOGNIZE MULTISET NATURAL QUALIFY ROLLUP SIMILAR TABLESAMPLE OVERLAPS SYMMETRIC `

type parser struct {
	lexer     *lexer.StatefulDefinition
	symbols   map[string]lexer.TokenType
	statement *participle.Parser[Statement]
	keywords  map[string]bool // false for those that are not supported
}

// grammar is built on its first use, and never changes.
var grammar = sync.OnceValue(newParser)

func newParser() *parser {
	definition := lexer.MustSimple([]lexer.SimpleRule{
		{Name: "space", Pattern: `[\s\x{A0}\x{FEFF}]+|--[^\n\r]*`},
		{Name: "Ident", Pattern: `[\p{L}_][\p{L}\p{N}_$]*`},
		{Name: "Comment", Pattern: `/\*(?s:.*?)\*/`},
		{Name: "Number", Pattern: `(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?[\p{L}_]*`},
		{Name: "String", Pattern: `'(?:[^']|'')*'`},
		{Name: "Quoted", Pattern: "`(?:[^`]|``)+`"},
		{Name: "Sign", Pattern: `<>|!=|<=|>=|=>|\|\||/\*|(?s:.)`},
		{Name: "Keyword", Pattern: `\z.`}, // never matches: screen makes these of Idents
	})
	p := &parser{lexer: definition, symbols: definition.Symbols(), keywords: map[string]bool{}}
	// A branch that fails after its third token is not tried again in another way, so
	// parsing takes linear time.
	p.statement = participle.MustBuild[Statement](participle.Lexer(definition), participle.CaseInsensitive("Ident", "Keyword"), participle.UseLookahead(2))
	for word := range strings.FieldsSeq(reserved + unsupported) {
		p.keywords[word] = !strings.Contains(unsupported, " "+word+" ")
	}
	return p
}

// Parse returns the statements of a script, or fails.
func Parse(text string) (statements []*Statement) {
	p, start := grammar(), Pos{Line: 1, Column: 1}
	if len(text) > MaxTextBytes {
		Fail(start, "the text has %d bytes, and the limit is %d", len(text), MaxTextBytes)
	}
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], string(r)) {
			start.Advance(text[:i])
			Fail(start, "the text is not valid UTF-8")
		}
	}
	source, err := p.lexer.LexString("", text)
	check(err, start)
	for {
		tokens := p.screen(source)
		end := tokens[len(tokens)-1]
		if len(tokens) > 1 {
			statements = append(statements, p.parse(tokens))
		}
		if end.EOF() {
			return statements
		}
	}
}

// screen reads a statement with the token that ends it, and refuses what the grammar need not see.
func (p *parser) screen(source lexer.Lexer) (tokens []lexer.Token) {
	var open []string
	for {
		token, err := source.Next()
		check(err, Pos{Line: 1, Column: 1})
		word := strings.ToUpper(token.Value)
		supported, isKeyword := p.keywords[word]
		switch {
		case token.EOF() || word == ";":
			return append(tokens, token)
		case len(tokens) == MaxTokens:
			Fail(token.Pos, "the statement has more than %d words and signs", MaxTokens)
		case strings.HasPrefix(word, "/*+"):
			Fail(token.Pos, "hints are not supported")
		case token.Type == p.symbols["Comment"]:
			continue
		case word == "'" || word == "`" || word == "/*":
			Fail(token.Pos, "this %s is never closed", word)
		case word == `"`:
			Fail(token.Pos, "write a text in single quotes, and a name in backticks")
		case isKeyword && !supported:
			Fail(token.Pos, "%s is not supported", word)
		case isKeyword:
			token.Type = p.symbols["Keyword"]
		}
		opensType := word == "<" && len(tokens) > 0 && slices.Contains([]string{"ARRAY", "MAP", "ROW"}, strings.ToUpper(tokens[len(tokens)-1].Value))
		if closer := closerOf(word); closer != "" && (word != "<" || opensType) {
			open = append(open, closer)
		} else if len(open) > 0 && open[len(open)-1] == word {
			open = open[:len(open)-1]
		}
		if len(open) > MaxNesting {
			Fail(token.Pos, "the nesting is deeper than %d", MaxNesting)
		}
		tokens = append(tokens, token)
	}
}

func closerOf(word string) string {
	if i := slices.Index([]string{"(", "[", "<", "CASE"}, word); i >= 0 {
		return [...]string{")", "]", ">", "END"}[i]
	}
	return ""
}

func (p *parser) parse(tokens tokenList) *Statement {
	first, last := tokens[0], &tokens[len(tokens)-1]
	*last = lexer.EOFToken(last.Pos)
	refuseStatement(tokens)
	peeker, err := lexer.Upgrade(new(tokens))
	check(err, first.Pos)
	statement, err := p.statement.ParseFromLexer(peeker)
	if unexpected, ok := errors.AsType[*participle.UnexpectedTokenError](err); ok {
		Fail(unexpected.Position(), "%s", p.explain(unexpected, tokens))
	}
	check(err, first.Pos)
	return statement
}

func check(err error, at Pos) {
	if placed, ok := errors.AsType[participle.Error](err); ok && placed.Position().Line > 0 {
		Fail(placed.Position(), "%s", placed.Message())
	}
	if err != nil {
		Fail(at, "%v", err)
	}
}

// A tokenList ends with an EOF.
type tokenList []lexer.Token

func (l *tokenList) Next() (lexer.Token, error) {
	token := (*l)[0]
	if !token.EOF() {
		*l = (*l)[1:]
	}
	return token, nil
}
