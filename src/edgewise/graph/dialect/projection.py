"""WITH and RETURN, with their grouping, ORDER BY, SKIP, LIMIT and WHERE."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from edgewise.graph.dialect import comparing, numeric
from edgewise.graph.dialect.kinds import ANY_FLOAT, BIG, FLOAT, INTEGER, NULL, NUMBER, ODD, TWINS, Kind, kind, list_of
from edgewise.graph.dialect.reader import ABSENT, Expression, Reader, mistake, refusal, variable
from edgewise.graph.dialect.scope import Scope
from edgewise.graph.dialect.syntax import AGGREGATES, expression, optional
from edgewise.graph.dialect.writing import Problem, Site, Value, check, variables_in

_TWINS = Problem("it meets a number both as an integer and as a float, such as 1 and 1.0", "Convert it with toFloat")
_FINITE = check("$x * 0 <> 0", Problem("it takes a percentile of NaN or an infinity"))
# Neo4j keeps a running mean, which does not overflow where KGLite's sum does.
_MODERATE = check(f"abs($x) > 10.0 ^ 150 AND abs($x) < {numeric.INFINITY}", Problem("it averages a float beyond 1e150"))
_CHECKS = {"percentilecont": _FINITE, "avg": _MODERATE, "stdev": _MODERATE}


class Projection:
    """Reads what follows WITH or RETURN. `imported` are the variables that a subquery sees throughout."""

    def __init__(self, scope: Scope, imported: Mapping[str, Value], reader: Reader, must_name: bool) -> None:
        self.writer, self.reader = scope.writer, reader
        self.clauses: list[str] = []
        distinct = reader.takes("DISTINCT")
        self.items = self._items(scope, must_name)
        if distinct or any(item.calls(*AGGREGATES) for item in self.items.values()):
            self.values, self.scope = self._grouped(scope), Scope(self.writer, imported, lost=scope.variables)
        else:
            self.values, self.scope = {name: scope.value(item) for name, item in self.items.items()}, scope
        self.order = reader.several(_sort_item) if reader.takes("ORDER", "BY") else []
        self.window = self._count("SKIP", "OFFSET") + self._count("LIMIT")

    def _items(self, scope: Scope, must_name: bool) -> dict[str, Expression]:
        items: dict[str, Expression] = {}
        reader, everything = self.reader, self.reader.takes("*")
        while not (items or everything) or reader.takes(","):
            start, item = reader.index, expression(reader)
            source = reader.since(start)
            name = reader.name() if reader.takes("AS") else item.names[0] if item.form == "variable" else None
            if name is None and must_name:
                raise mistake(source, "it needs a name. Give it one with AS")
            if (name := source if name is None else name) in items:
                raise mistake(source, "two columns have one name. Name each with AS")
            items[name] = item
        if everything and items and not must_name:
            raise refusal("RETURN *", "it stands beside other columns", "Name each column")
        visible = sorted(scope.variables) if everything else []
        return {name: variable(name) for name in visible} | items

    def _grouped(self, scope: Scope) -> dict[str, Value]:
        grouping = Grouping(scope)
        plain = {name: item for name, item in self.items.items() if not item.calls(*AGGREGATES)}
        keys = {name: grouping.key(item.source, scope.value(item)) for name, item in plain.items()}
        # Beside an aggregate, Neo4j allows only those keys that are variables or their properties.
        simple = {item: keys[name] for name, item in plain.items() if _is_simple(item)}
        variables = {item.names[0]: value for item, value in simple.items() if item.form == "variable"}
        outer = Scope(self.writer, variables, simple, scope.variables, grouping.aggregate)
        values = {name: keys.get(name) or outer.value(item) for name, item in self.items.items()}
        self.clauses.append(grouping.words)
        return values

    def _count(self, *words: str) -> str:
        if not self.reader.one_of(*words):
            return ""
        count = Scope(self.writer).value(expression(self.reader), lambda site, value: site.typed(value, INTEGER))
        return f" {words[0]} {count.constant if count.is_constant and count.constant else count}"

    def passed_on(self) -> tuple[str, dict[str, Value]]:
        """The words for a WITH, and its variables."""
        where = optional(self.reader, "WHERE")
        columns, keys, test, carried = self._worked_out(where)
        if not (self.order or self.window or test):
            return " ".join(self.clauses), columns
        names = _listed([*columns.values(), *carried])
        words = f"WITH {names}{_ordered(keys)}{self.window}" + (f" WHERE {test}" if test else "")
        return " ".join([*self.clauses, words]), columns

    def returned(self, names: Mapping[str, Value]) -> str:
        """The words for a RETURN, whose columns get these names in this order."""
        values, keys = self._worked_out(ABSENT)[:2] if self.order else (self.values, [])
        columns = ", ".join(f"{values[name]} AS {column}" for name, column in names.items())
        return " ".join([*self.clauses, f"RETURN {columns}{_ordered(keys)}{self.window}"])

    def _worked_out(self, where: Expression) -> tuple[dict[str, Value], list[str], str, list[Value]]:
        """Make variables of the columns, and then of the sort keys, as ORDER BY would make null of an error."""
        columns = {
            name: value if value.is_variable else self.writer.variable(value.kind, name)
            for name, value in self.values.items()
        }
        scope = self._scope_after(columns)
        keys = [scope.value(self._by_name(item), comparing.sort_key) for item, _ in self.order]
        test = "" if where is ABSENT else scope.condition(self._by_name(where)).text
        used = variables_in(" ".join([test, *map(str, keys)]))
        carried = [value for value in self.scope.variables.values() if value.text in used]
        made = [f"{value} AS {columns[name]}" for name, value in self.values.items() if not value.is_variable]
        kept = _listed([*(value for value in self.values.values() if value.is_variable), *carried])
        self.clauses.append(f"WITH {', '.join(filter(None, [kept, *made])) or f'1 AS {self.writer.variable(NULL)}'}")
        for index, value in enumerate(keys):
            if not value.plain or value.is_constant:
                keys[index] = self.writer.variable(value.kind)
                self.clauses.append(f"UNWIND [{value}] AS {keys[index]}")
                carried.append(keys[index])
        return columns, [f"{value}{way}" for value, (_, way) in zip(keys, self.order, strict=True)], test, carried

    def _scope_after(self, columns: Mapping[str, Value]) -> Scope:
        """ORDER BY and WHERE see the columns, by name and as written, and what the columns do not hide."""
        as_written = replace(self.scope, columns={item: columns[name] for name, item in self.items.items()})
        scope = as_written.plus({name: columns[name] for name, item in self.items.items() if item != variable(name)})
        return replace(scope, variables={**scope.variables, **columns})

    def _by_name(self, node: Expression) -> Expression:
        """As a whole, an expression stands for its column even if that hides its variables: a.id AS a ORDER BY a.id."""
        names = [name for name, item in self.items.items() if item == node and item.form != "variable"]
        return replace(variable(names[0]), source=node.source) if names else node


def _sort_item(reader: Reader) -> tuple[Expression, str]:
    item, direction = expression(reader), reader.one_of("DESC", "DESCENDING", "ASC", "ASCENDING")
    return item, " DESC" if direction.startswith("DESC") else ""


def _is_simple(item: Expression) -> bool:
    return (item.parts[0] if item.form == "property" else item).form == "variable"


def _listed(variables: Sequence[Value]) -> str:
    return ", ".join(dict.fromkeys(map(str, variables)))


def _ordered(keys: Sequence[str]) -> str:
    return f" ORDER BY {', '.join(keys)}" if keys else ""


class Grouping:
    """Makes a variable of each key and aggregate in a WITH of its own, as KGLite takes an aggregate in few places."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._before = Site(scope.writer, "")
        self._columns: dict[str, Value] = {}
        self._folds = False

    @property
    def words(self) -> str:
        columns = [text if text == name.text else f"{text} AS {name}" for text, name in self._columns.items()]
        return " ".join([*self._before.as_clauses(), "WITH" if self._folds else "WITH DISTINCT", ", ".join(columns)])

    def _column(self, value: Value) -> Value:
        name = value if value.is_variable else self.scope.writer.variable(value.kind)
        return self._columns.setdefault(value.text, name)

    def _fold(self, text: str, result: Kind) -> Value:
        self._folds = True
        return self._column(Value(text, result))

    def key(self, source: str, value: Value) -> Value:
        twins = value.kind.holds(TWINS)
        value = self._before.once(value) if twins else value
        column = self._column(Site(self.scope.writer, source).apart(comparing.group_key, value))
        return self._fold(f"min({value})", value.kind) if twins else column  # Among equals, min gives the first.

    def aggregate(self, site: Site, node: Expression) -> Value:
        name, distinct = node.names
        if distinct == "*":
            return self._fold("count(*)", kind(INTEGER))
        if len(node.parts) != (2 if name == "percentilecont" else 1):
            raise mistake(node.source, f"{name} has the wrong number of arguments")
        if node.calls("rand"):
            raise mistake(node.source, "an aggregate cannot take rand. Work it out in a WITH clause first")
        value = self.scope.value(node.parts[0], partial(_operand, name))
        if name == "percentilecont":
            share = self.scope.value(node.parts[1]).constant
            if distinct or type(share) not in (int, float) or not 0 <= share <= 1:
                raise site.refusal("it has DISTINCT, or its percentile is not a given number from 0 to 1")
            return self._fold(f"percentile_cont({value}, {self.scope.writer.constant(float(share))})", ANY_FLOAT)
        if name in ("min", "max"):
            return site.throughout(self._total(name, "", value), ODD, comparing.from_sorted)
        if not distinct:
            return self._total(name, "", value)
        if not value.kind.holds(TWINS) or name == "count":
            return self._total(name, "DISTINCT ", site.apart(comparing.group_key, value))
        value = self._before.once(value)
        groups = self._total("count", "DISTINCT ", site.apart(comparing.group_key, value))
        values = self._total("count", "DISTINCT ", value)
        return check("$y < $z", _TWINS)(site, self._total(name, "DISTINCT ", value), groups, values)

    def _total(self, name: str, distinct: str, value: Value) -> Value:
        if name == "sum" and BIG in value.kind:
            # Neo4j goes on in floats once a partial sum overflows. If one could, KGLite fails at this one.
            value = self._before.once(value)
            self._fold(f"sum(abs({value}))", value.kind)
        fractions = ANY_FLOAT if FLOAT in value.kind else kind()
        results = {"count": kind(INTEGER), "sum": kind(INTEGER, BIG) | fractions, "collect": list_of(value.kind)}
        results |= {"avg": numeric.float_like(value), "stdev": ANY_FLOAT}
        total = self._fold(f"{name}({distinct}{value})", results.get(name, value.kind))
        return Value(f"coalesce({total}, 0.0)", total.kind) if name == "stdev" else total


def _operand(aggregate: str, site: Site, value: Value) -> Value:
    """What KGLite must aggregate."""
    if aggregate in ("count", "collect"):
        return value
    if aggregate in ("min", "max"):
        return comparing.sort_key(site, value)
    number = site.typed(value, *NUMBER)
    return site.nowhere(number, ODD, _CHECKS[aggregate]) if aggregate in _CHECKS else number
