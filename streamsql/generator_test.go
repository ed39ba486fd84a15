package streamsql_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A generator writes queries that mean the same to SQLite and to us. Each has the columns a and
// b, which are integers, and s, which is a text. So any of them can be the input of any other.
type generator struct {
	*rand.Rand
	aliases int
	// with names the queries of WITH that can be used.
	with []string
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }
func (g *generator) oneIn(n int) bool              { return g.IntN(n) == 0 }

func (g *generator) alias() string {
	g.aliases++
	return fmt.Sprint("r", g.aliases)
}

// A scope has the tables whose columns an expression may name, and how deep its subqueries may be.
type scope struct {
	tables []string
	depth  int
}

func (g *generator) column(in scope, names ...string) string {
	return g.pick(in.tables...) + "." + g.pick(names...)
}

func (g *generator) number(in scope, size int) string {
	if size <= 0 {
		if g.oneIn(5) {
			return g.pick("0", "1", "2", "3", "(-1)", "CAST(NULL AS BIGINT)")
		}
		return g.column(in, "a", "b")
	}
	x, y := g.number(in, size-1), g.number(in, g.IntN(size))
	switch g.IntN(11) {
	case 0:
		return fmt.Sprintf("(%s %s NULLIF(%s, 0))", x, g.pick("/", "%"), y)
	case 1:
		return fmt.Sprintf("(%s * %d)", x, g.IntN(3))
	case 2:
		return fmt.Sprintf("%s(%s, %s)", g.pick("COALESCE", "NULLIF", "IFNULL"), x, y)
	case 3:
		return fmt.Sprintf("CASE WHEN %s THEN %s %s END", g.condition(in, size-1), x, g.pick("", "ELSE "+y))
	case 4:
		return fmt.Sprintf("CASE %s WHEN 1 THEN %s WHEN 2 THEN 7 ELSE 0 END", x, y)
	case 5:
		return fmt.Sprintf("%s(%s)", g.pick("ABS", "-", "SIGN"), x)
	case 6:
		return fmt.Sprintf("INSTR(%s, 'b')", g.text(in, size-1))
	case 7:
		if in.depth > 0 {
			from, inner := g.from(in.depth - 1)
			return fmt.Sprintf("(SELECT %s FROM %s%s)", g.aggregate(inner), from,
				g.pick("", fmt.Sprintf(" WHERE %s = %s", g.number(inner, g.IntN(2)), g.column(in, "a", "b"))))
		}
	}
	return fmt.Sprintf("(%s %s %s)", x, g.pick("+", "-"), y)
}

func (g *generator) text(in scope, size int) string {
	if size <= 0 {
		if g.oneIn(5) {
			return g.pick("'a'", "'ab'", "''", "CAST(NULL AS VARCHAR)")
		}
		return g.column(in, "s")
	}
	x := g.text(in, size-1)
	switch g.IntN(6) {
	case 0:
		return fmt.Sprintf("(%s || %s)", x, g.text(in, 0))
	case 1:
		return fmt.Sprintf("SUBSTR(%s, %d, %d)", x, 1+g.IntN(2), g.IntN(3))
	case 2:
		return fmt.Sprintf("CAST(%s AS VARCHAR)", g.number(in, size-1))
	case 3:
		return fmt.Sprintf("REPLACE(%s, 'a', 'bb')", x)
	case 4:
		return fmt.Sprintf("COALESCE(%s, %s)", x, g.text(in, 0))
	}
	return fmt.Sprintf("%s(%s)", g.pick("UPPER", "LOWER", "TRIM"), x)
}

func (g *generator) condition(in scope, size int) string {
	not, compare := g.pick("", "NOT "), g.pick("=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM")
	if size > 0 && g.oneIn(2) {
		return fmt.Sprintf("(%s(%s %s %s)%s)", not, g.condition(in, size-1), g.pick("AND", "OR"), g.condition(in, size-1),
			g.pick("", "", "", " IS TRUE", " IS NOT FALSE", " IS NULL"))
	}
	x := g.number(in, g.IntN(size+1))
	if in.depth > 0 && g.oneIn(2) {
		from, inner := g.from(in.depth - 1)
		where := g.pick("", " WHERE "+g.column(inner, "a", "b")+" = "+g.column(in, "a", "b"),
			" WHERE "+g.condition(scope{tables: slices.Concat(in.tables, inner.tables)}, 1))
		return g.pick(fmt.Sprintf("(%sEXISTS (SELECT * FROM %s%s))", not, from, where),
			fmt.Sprintf("(%s %sIN (SELECT %s FROM %s%s))", x, not, g.number(inner, g.IntN(2)), from, where),
			fmt.Sprintf("((%s, %s) %sIN (SELECT %s, %s FROM %s%s))", x, g.text(in, 0), not, g.number(inner, 0), g.text(inner, 0), from, where))
	}
	switch g.IntN(8) {
	case 0:
		return fmt.Sprintf("(%s IS %sNULL)", x, not)
	case 1:
		return fmt.Sprintf("(%s %sBETWEEN %s AND 2)", x, not, g.number(in, 0))
	case 2:
		return fmt.Sprintf("(%s %sIN (1, %s))", x, not, g.number(in, 0))
	case 3:
		return fmt.Sprintf("(%s %sLIKE %s)", g.text(in, size), not, g.pick("'a%'", "'%b'", "'_'", "'%a%b%'", g.text(in, 0)))
	case 4:
		return fmt.Sprintf("(%s %s %s)", g.text(in, size), compare, g.text(in, 0))
	}
	return fmt.Sprintf("(%s %s %s)", x, compare, g.number(in, 0))
}

func (g *generator) aggregate(in scope) string {
	in.depth = 0
	filter := g.pick("", "", " FILTER (WHERE "+g.condition(in, 0)+")")
	if g.oneIn(5) {
		return "COUNT(*)" + filter
	}
	// An argument without a column would make SQLite ask to which query it belongs.
	arg := g.pick("", "", "DISTINCT ") + g.column(in, "a", "b") + g.pick("", " + "+g.number(in, 1))
	if g.oneIn(8) {
		return fmt.Sprintf("CAST(AVG(%s)%s AS BIGINT)", arg, filter)
	}
	return fmt.Sprintf("%s(%s)%s", g.pick("COUNT", "SUM", "MIN", "MAX"), arg, filter)
}

func (g *generator) table(depth int) (text, alias string) {
	alias = g.alias()
	if depth > 0 && !g.oneIn(4) {
		return fmt.Sprintf("(%s) AS %s", g.query(depth-1), alias), alias
	}
	return g.pick(append([]string{"events", "others", "accounts"}, g.with...)...) + " AS " + alias, alias
}

func (g *generator) from(depth int) (text string, in scope) {
	text, first := g.table(depth)
	in.tables = []string{first}
	kinds := []string{"INNER", "LEFT", "RIGHT", "FULL"}
	for len(in.tables) < 3 && g.oneIn(2+2*len(in.tables)-depth) {
		next, alias := g.table(depth - len(in.tables) + 1)
		both := scope{tables: append(slices.Clone(in.tables), alias)}
		on := g.number(in, g.IntN(2)) + " = " + alias + "." + g.pick("a", "b")
		on = g.pick(on, on, on+" AND "+g.condition(both, 1), on+" AND "+g.column(in, "s")+" = "+alias+".s", g.condition(both, 1))
		kind := g.pick(kinds...)
		text, in = fmt.Sprintf("%s %s JOIN %s ON %s", text, kind, next, on), both
		if kind == "INNER" || kind == "RIGHT" {
			kinds = kinds[:2] // After an ON that is constantly false, SQLite 3.40 loses the rows of a RIGHT or FULL join.
		}
	}
	return text, in
}

func (g *generator) query(depth int) string {
	from, in := g.from(depth)
	nested := in
	if g.oneIn(3) {
		nested.depth = depth
	}
	if g.oneIn(2) {
		from += " WHERE " + g.condition(nested, g.IntN(2))
	}
	values := func(in scope) string {
		return fmt.Sprintf("%s AS a, %s AS b, %s AS s", g.number(in, g.IntN(3)), g.number(in, 0), g.text(in, g.IntN(2)))
	}
	// All columns are in the order, so rows that tie are equal.
	order := func(table string) string {
		keys := []string{"a", "b", "s"}
		g.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		for i := range keys {
			keys[i] = table + keys[i] + g.pick("", " DESC") + g.pick("", " NULLS FIRST", " NULLS LAST")
		}
		return strings.Join(keys, ", ")
	}
	switch g.IntN(9) {
	case 0, 1:
		key := g.column(in, "a", "b") + g.pick("", " % 2")
		having := g.pick("", "", fmt.Sprintf(" HAVING %s > 1", g.aggregate(in)), " HAVING "+key+" <> 1")
		return fmt.Sprintf("SELECT %s AS a, %s AS b, %s(%s) AS s FROM %s GROUP BY %s%s", key, g.aggregate(in), g.pick("MIN", "MAX"), g.column(in, "s"), from, key, having)
	case 2:
		key := g.column(in, "s")
		return g.pick(fmt.Sprintf("SELECT %s AS a, %s AS b, MAX(%s) AS s FROM %s", g.aggregate(in), g.aggregate(in), key, from),
			fmt.Sprintf("SELECT %s AS a, %s AS b, %s AS s FROM %s GROUP BY %s", g.aggregate(in), g.aggregate(in), key, from, key))
	case 3:
		inner, ranked := g.alias(), g.alias()
		return fmt.Sprintf("SELECT a, %s AS b, s FROM (SELECT *, ROW_NUMBER() OVER (%sORDER BY %s) AS n FROM (SELECT %s FROM %s) AS %s) AS %s WHERE %s",
			g.pick("b", "n"), g.pick("", "PARTITION BY a ", "PARTITION BY s, b "), order(""), values(in), from, inner, ranked,
			g.pick("n = 1", "n <= 2", "n < 4 AND b > 0", "n = 2", "3 >= n AND a = 1"))
	case 4:
		return fmt.Sprintf("SELECT * FROM (SELECT * FROM (SELECT %s FROM %s) AS %s ORDER BY %s LIMIT %d) AS %s", values(in), from, g.alias(), order(""), g.IntN(6), g.alias())
	case 5:
		return fmt.Sprintf("SELECT %s FROM %s UNION %s SELECT * FROM (%s) AS %s", values(in), from, g.pick("", "ALL"), g.query(max(depth-1, 0)), g.alias())
	}
	return fmt.Sprintf("SELECT %s%s FROM %s", g.pick("", "", "DISTINCT "), values(nested), from)
}

func (g *generator) statement() string {
	if !g.oneIn(4) {
		return g.query(1 + g.IntN(2))
	}
	shared := g.query(g.IntN(2))
	g.with = []string{"shared", "shared", "shared"}
	return "WITH shared AS (" + shared + ") " + g.query(1)
}
