package syntax

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// refuseStatement names the kinds of statement that the grammar lacks.
func refuseStatement(tokens []lexer.Token) {
	words := []string{strings.ToUpper(tokens[0].Value)}
	refused := "ALTER ANALYZE CALL DELETE DESC DESCRIBE DROP LOAD MERGE RESET SET SHOW TRUNCATE UPDATE USE"
	if words[0] == "CREATE" || words[0] == "INSERT" {
		refused = "CATALOG DATABASE FUNCTION MATERIALIZED MODEL OVERWRITE SYSTEM"
		words = append(words, strings.ToUpper(tokens[1].Value))
		if words[1] == "TEMPORARY" {
			words[1] = strings.ToUpper(tokens[2].Value)
		}
	}
	if slices.Contains(strings.Fields(refused), words[len(words)-1]) {
		Fail(tokens[0].Pos, "%s is not supported", strings.Join(words, " "))
	}
}

// explain says what was found, and the first thing that the grammar wanted there.
func (p *parser) explain(err *participle.UnexpectedTokenError, tokens []lexer.Token) string {
	found, place := err.Unexpected, slices.Index(tokens, err.Unexpected)
	if refusal := refusalAt(tokens, place); refusal != "" {
		return refusal
	}
	if opensJoin(tokens, place) {
		return "a table or a join in brackets is not supported; use a subquery"
	}
	message := "the statement ends too soon"
	if !found.EOF() {
		message = "unexpected " + string([]rune(found.Value)[:min(utf8.RuneCountInString(found.Value), 40)])
	}
	if _, rule, ok := strings.Cut(strings.Replace(err.Message(), found.Value, "", 1), "(expected "); ok {
		first, _, _ := strings.Cut(strings.TrimLeft(strings.TrimSuffix(rule, ")"), "("), " ")
		wanted := nameOfRule(strings.TrimRight(first, ")?*+"))
		if rule[0] != '(' || wanted == "a name" {
			message += "; expected " + wanted
		}
		if wanted == "a name" && found.Type == p.symbols["Keyword"] {
			message += ", and a reserved word is one only in backticks"
		}
	} else if place > 0 {
		message += wantedAfter(strings.ToUpper(tokens[place-1].Value))
	}
	return message
}

// refusalAt names a part of Flink's SQL that the grammar lacks, if that is what it has stumbled over.
func refusalAt(tokens []lexer.Token, place int) string {
	word := func(offset int) string {
		if i := place + offset; place >= 0 && i >= 0 && i < len(tokens) {
			return strings.ToUpper(tokens[i].Value)
		}
		return ""
	}
	for at := -2; at <= 0; at++ {
		if slices.Contains([]string{"ANY", "SOME", "ALL"}, word(at)) && word(at+1) == "(" && strings.ContainsAny(word(at-1), "=<>") {
			return word(at) + " is not supported in a comparison; use IN or EXISTS"
		}
		if (word(at) == "IGNORE" || word(at) == "RESPECT") && word(at+1) == "NULLS" {
			return word(at) + " NULLS is not supported"
		}
	}
	for at := -1; word(at) != "" && (word(0) == "VALUE" || word(-1) == "KEY"); at-- {
		if strings.HasPrefix(word(at), "JSON_OBJECT") {
			return word(at) + " is not supported"
		}
	}
	if word(0) == "RETURNING" {
		return "RETURNING is not supported; use CAST"
	}
	return ""
}

// opensJoin reports whether a token, or the one before it, is a bracket between FROM or JOIN and a name.
func opensJoin(tokens []lexer.Token, place int) bool {
	word := func(i int) string { return strings.ToUpper(tokens[i].Value) }
	for i := max(place-1, 1); i <= min(place, len(tokens)-2); i++ {
		if word(i) == "(" && (word(i-1) == "FROM" || word(i-1) == "JOIN") && !slices.Contains(strings.Fields("SELECT WITH VALUES TABLE ( )"), word(i+1)) && !tokens[i+1].EOF() {
			return true
		}
	}
	return false
}

// wantedAfter is for the optional parts of a rule, of which participle says nothing.
func wantedAfter(word string) string {
	switch {
	case word == ",":
		return "; expected more after the comma"
	case word == "FROM" || word == "JOIN":
		return "; expected a table"
	case slices.Contains(strings.Fields("SELECT WHERE ON BY HAVING WHEN THEN ELSE AND OR LIKE BETWEEN ( + - / % || = <> != < <= > >="), word):
		return "; expected an expression"
	}
	return ""
}

func nameOfRule(rule string) string {
	switch rule {
	case "Name", "<ident>", "ColumnDef", "Element", "FieldDef":
		return "a name"
	case "<string>", "Option":
		return "a text in single quotes"
	case "<number>":
		return "a number"
	case "Type":
		return "a type"
	case "Arm":
		return "WHEN"
	case "Query", "Term":
		return "a query"
	case "From", "Source":
		return "a table"
	}
	if strings.HasPrefix(rule, `"`) {
		return strings.Trim(rule, `"`)
	}
	return "an expression"
}
