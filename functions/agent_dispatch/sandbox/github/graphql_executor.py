"""Runs a query. graphql-core parses and validates it, once for each text; a plan made from that is then walked
directly, because the library's own executor costs more than a simulation of millions of calls can pay.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import graphql
from graphql.execution import get_variable_values

from agent_dispatch.sandbox.github.graphql_resolvers import resolver, type_name
from agent_dispatch.sandbox.github.graphql_schema import SDL
from agent_dispatch.sandbox.github.graphql_values import Asker, FieldError
from agent_dispatch.sandbox.github.limits import RateBudget
from agent_dispatch.sandbox.github.people import Token
from agent_dispatch.sandbox.github.site import GitHub
from agent_dispatch.sandbox.wire import Json

_Path = tuple[str | int, ...]
#: By the version of Enterprise Server that first had them.
_NEW_FIELDS = {
    (3, 17): re.compile(r"\b(subIssues|subIssuesSummary|parent)\b"),
    (3, 19): re.compile(r"\b(issueDependenciesSummary|blockedBy|blocking)\b"),
}


@cache
def schema() -> graphql.GraphQLSchema:
    return graphql.build_schema(SDL)


@dataclass(slots=True)
class _Step:
    key: str
    resolve: Callable[..., Any]
    constants: Json
    variable: list[tuple[str, graphql.ValueNode]]
    is_list: bool
    inner: "_Plan | None"


@dataclass(slots=True)
class _Plan:
    """The selections on one field, turned into steps when each concrete type is first met."""

    declared: str
    is_abstract: bool
    selections: list[graphql.SelectionNode]
    steps: dict[tuple[str, tuple[bool, ...]], list[_Step]] = field(default_factory=dict)


class _Query:
    def __init__(self, operation: graphql.OperationDefinitionNode, document: graphql.DocumentNode) -> None:
        self.definitions = list(operation.variable_definitions or ())
        self.defaults = {
            each.variable.name.value: graphql.value_from_ast_untyped(each.default_value)
            for each in self.definitions
            if each.default_value
        }
        # Only a Boolean can steer @skip or @include, so these decide which plan applies.
        self.switches = [e.variable.name.value for e in self.definitions if "Boolean" in graphql.print_ast(e.type)]
        self.fragments = {
            e.name.value: e for e in document.definitions if isinstance(e, graphql.FragmentDefinitionNode)
        }
        self.plan = _Plan(operation.operation.value.title(), False, list(operation.selection_set.selections))


@lru_cache(maxsize=4096)
def _prepare(text: str, operation_name: str | None) -> _Query | list[Json]:
    try:
        document = graphql.parse(text)
    except graphql.GraphQLError as problem:
        return [dict(problem.formatted)]
    if problems := graphql.validate(schema(), document):
        return [dict(problem.formatted) for problem in problems]
    operation = graphql.get_operation_ast(document, operation_name)
    if operation is None or operation.operation == graphql.OperationType.SUBSCRIPTION:
        return [{"message": "The document does not name exactly one query or mutation."}]
    return _Query(operation, document)


class _Execution:
    def __init__(self, query: _Query, asker: Asker, variables: Json) -> None:
        self.query, self.asker, self.variables = query, asker, variables
        self.switches = tuple(bool(variables.get(name)) for name in query.switches)
        self.errors: list[Json] = []

    def select(self, plan: _Plan, parent: object, path: _Path) -> Json:
        name = type_name(plan.declared, parent) if plan.is_abstract else plan.declared
        steps = plan.steps.get((name, self.switches))
        if steps is None:
            steps = plan.steps[name, self.switches] = self._steps(name, plan.selections)
        result: Json = {}
        for step in steps:
            arguments = self._arguments(step) if step.variable else step.constants
            try:
                value = step.resolve(parent, self.asker, **arguments)
            except FieldError as problem:
                self.errors.append({"type": problem.type, "path": [*path, step.key], "message": problem.message})
                value = None
            if value is None or step.inner is None:
                result[step.key] = value
            elif step.is_list:
                result[step.key] = [self._item(step.inner, item, (*path, step.key, i)) for i, item in enumerate(value)]
            else:
                result[step.key] = self.select(step.inner, value, (*path, step.key))
        return result

    def _item(self, plan: _Plan, item: object, path: _Path) -> Json | None:
        if isinstance(item, FieldError):
            self.errors.append({"type": item.type, "path": list(path), "message": item.message})
            return None
        return self.select(plan, item, path)

    def _arguments(self, step: _Step) -> Json:
        given = {name: graphql.value_from_ast_untyped(node, self.variables) for name, node in step.variable}
        return step.constants | {name: value for name, value in given.items() if value is not graphql.Undefined}

    def _steps(self, name: str, selections: Sequence[graphql.SelectionNode]) -> list[_Step]:
        owner: Any = schema().type_map[name]
        steps: dict[str, _Step] = {}
        for node in self._fields(owner, selections):
            key = (node.alias or node.name).value
            if key not in steps:
                steps[key] = _step(owner, key, node)
            if (inner := steps[key].inner) and node.selection_set:
                inner.selections += node.selection_set.selections
        return list(steps.values())

    def _fields(self, owner: Any, selections: Sequence[Any]) -> Iterator[graphql.FieldNode]:
        for node in selections:
            if not all(map(self._included, node.directives or ())):
                continue
            if isinstance(node, graphql.FieldNode):
                yield node
                continue
            fragment = self.query.fragments[node.name.value] if isinstance(node, graphql.FragmentSpreadNode) else node
            on = schema().type_map[fragment.type_condition.name.value] if fragment.type_condition else owner
            if graphql.is_type_sub_type_of(schema(), owner, on):
                yield from self._fields(owner, fragment.selection_set.selections)

    def _included(self, directive: Any) -> bool:
        condition = graphql.value_from_ast_untyped(directive.arguments[0].value, self.variables)
        return bool(condition) if directive.name.value == "include" else not condition


def _step(owner: Any, key: str, node: graphql.FieldNode) -> _Step:
    if node.name.value == "__typename":
        return _Step(key, lambda *_: owner.name, {}, [], False, None)
    declared = owner.fields[node.name.value].type
    named: Any = graphql.get_named_type(declared)
    constants, variable = {}, []
    for argument in node.arguments or ():
        if "$" in graphql.print_ast(argument.value):
            variable.append((argument.name.value, argument.value))
        else:
            constants[argument.name.value] = graphql.value_from_ast_untyped(argument.value)
    inner = _Plan(named.name, graphql.is_abstract_type(named), []) if node.selection_set else None
    return _Step(key, resolver(owner.name, node.name.value), constants, variable, "[" in str(declared), inner)


@cache
def _introspect(text: str) -> Json:
    """As the GitHub CLI does, to learn which fields it may ask for."""
    return dict(graphql.graphql_sync(schema(), text).formatted)


def execute(github: GitHub, token: Token, budget: RateBudget, body: Json) -> Json:
    """The reply's body. Every failure is an entry in `errors`, since GitHub answers 200 regardless."""
    text, given, operation_name = body.get("query"), body.get("variables") or {}, body.get("operationName")
    if not isinstance(text, str) or not isinstance(given, dict):
        return {"errors": [{"message": "A query attribute must be specified and must be a string."}]}
    for version, fields in _NEW_FIELDS.items():
        if github.is_older_than(*version) and (unknown := fields.search(text)):
            return {"errors": [{"message": f"Field '{unknown[0]}' doesn't exist on type 'Issue'"}]}
    if "__type(" in text or "__schema" in text:
        return _introspect(text)
    query = _prepare(text, str(operation_name) if operation_name else None)
    if isinstance(query, list):
        return {"errors": query}
    checked = get_variable_values(schema(), query.definitions, given)
    if isinstance(checked, list):
        return {"errors": [problem.formatted for problem in checked]}
    execution = _Execution(query, Asker(github, token, budget), query.defaults | given)
    data = execution.select(query.plan, None, ())
    return {"data": data, "errors": execution.errors} if execution.errors else {"data": data}
