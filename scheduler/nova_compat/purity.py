"""Purity analysis: whether a plugin's answer follows from its arguments alone, so that it may be remembered.

The analysis walks all that the plugin's methods can reach. Each value must be plain data, a function that is known to
be pure, or the operator's own code, which may change only what it has just made. Whatever is not recognised is impure.
"""

import ast
import builtins
import re
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from scheduler.nova_compat import pure_parts
from scheduler.nova_compat.bases import BaseHostFilter, BaseHostWeigher
from scheduler.nova_compat.helpers import instance_uuids_overlap
from scheduler.nova_compat.importer import Importer
from scheduler.nova_compat.log import Log
from scheduler.plugin import HostFilter, HostWeigher

Function = ast.FunctionDef | ast.Lambda
CONTAINERS = (tuple, list, set, frozenset, dict, OrderedDict)  # not defaultdict, which a read may change
MUTATORS = {*dir(list), *dir(set), *dir(OrderedDict)} - {*dir(tuple), *dir(frozenset), *dir(dict)}
MUTATORS |= {"clear", "pop", "popitem", "setdefault", "update"}
NEW_VALUES = (ast.Constant, ast.JoinedStr, ast.BinOp, ast.UnaryOp, ast.List, ast.Set, ast.Dict, ast.Tuple)
NEW_VALUES_OF_LOOPS = (ast.ListComp, ast.SetComp, ast.DictComp)
MAKERS = (Counter, defaultdict, bool, dict, float, int, len, list, set, sorted, str)
LOG_METHODS = ("trace", "debug", "info", "warn", "warning", "error", "exception", "critical")
NOT_CALLED = ("__dict__", "__weakref__", "__annotations__", "__abstractmethods__", "_abc_impl", "__init_subclass__")
CONSTRUCTORS = ("__init__", "__new__")
SPECIAL_METHODS = (*CONSTRUCTORS, "__call__", "__repr__", "__str__")  # the others change what plain syntax means
# The scheduler and the base classes use these unasked, also on a filter or weigher that the plugin only consults.
HOOKS = (*vars(BaseHostFilter), *vars(BaseHostWeigher))


class _ImpureError(Exception):
    pass


class Purity:
    """The analysis of one plugin, from the methods that the scheduler calls."""

    def __init__(self, plugin: object, importer: Importer) -> None:
        self.obstacle: str | None = None  # why it may be impure, as a clause
        self.names = set(HOOKS)  # of the attributes that it may read, other than just to log them
        self.logs = self.writes_limits = self.steps_in_place = False
        self._importer = importer
        self._seen: dict[int, object] = {}  # kept alive, so that no identity is reused
        self._members: list[tuple[str, object]] = []  # of the objects reached; each counts once some code names it
        self._logged: set[str] = set()
        self._files: dict[str, tuple[ast.Module, list[CodeType]]] = {}
        try:
            if unknown := importer.libraries - pure_parts.QUIET_LIBRARIES:
                raise _ImpureError(f"it imports {min(unknown)}, which may change its data at any time")
            self._reach(plugin, "self")
            has_limits = False
            while named := [each for each in self._members if self._is_used(*each)]:
                self._members = [each for each in self._members if not self._is_used(*each)]
                for name, value in named:
                    self._reach(value, name)
                    has_limits |= name == "limits"
            if has_limits and self.writes_limits:  # what it writes to those of a host is dropped
                raise _ImpureError("it may change limits of its own")
            if self.steps_in_place and "host_ip" in self.names:  # unlike a number, an address changes under `+= 1`
                raise _ImpureError("it may change host_ip")
        except _ImpureError as error:
            self.obstacle = str(error)
        except (OSError, RecursionError, SyntaxError, ValueError):
            self.obstacle = "its source cannot be analysed"

    @property
    def only_logged(self) -> list[str]:
        """The request's attributes on which no answer depends, though it may read them."""
        return list(self._logged - self.names)

    def _is_used(self, name: str, value: object) -> bool:
        if name == "keys" or type(value) is property or (_is_dunder(name) and name not in CONSTRUCTORS):
            return True  # Python, or a function of Nova's, may call these unasked
        unmangled = re.sub(r"^_[^_]\w*?(?=__)", "", name)
        return any(name in each or unmangled in each for each in (self.names, self._logged))

    def _reach(self, value: Any, name: str) -> None:
        if id(value) in self._seen:
            return
        self._seen[id(value)], kind = value, type(value)
        self.logs |= kind is Log
        if kind is str:
            self._name_fields_of(value)
        elif kind in CONTAINERS:
            for item in [*value, *value.values()] if isinstance(value, dict) else value:
                self._reach(item, name)
        elif kind is FunctionType and self._importer.has_loaded(value.__globals__.get("__name__")):
            self._read(value)
        elif kind in (MethodType, staticmethod, property, partial):
            for part in ("__self__", "__func__", "fget", "func", "args", "keywords"):
                self._reach(getattr(value, part, None), name)
        elif kind is classmethod:
            self._reach(value.__func__, name)
            self.names.update(CONSTRUCTORS)  # it may call its class
        elif isinstance(value, type) and self._is_operators(value):
            self._take_members(value, name)
            for base in filter(self._is_operators, value.__mro__):
                self._reach([vars(base).get(each) for each in CONSTRUCTORS], name)
        elif self._is_operators(kind):
            self._take_members(kind, name)
            self._members += getattr(value, "__dict__", {}).items()
        elif pure_parts.is_pure(value):
            self._name_reads_of(value)
            self._name_reads_of(kind)
        else:
            raise _ImpureError(f"it uses {name}")

    def _name_fields_of(self, text: str) -> None:
        """`str.format` reads the attributes that a template names."""
        self.names.update(word for field in re.findall(r"{(.*?)}", text) for word in re.findall(r"\.(\w+)", field))

    def _is_operators(self, kind: type) -> bool:
        return self._importer.has_loaded(kind.__module__)

    def _take_members(self, kind: type, name: str) -> None:
        if not pure_parts.is_plain_base(type(kind)):
            raise _ImpureError(f"it uses {name}, whose class has a metaclass")
        for base in kind.__mro__:
            if self._is_operators(base):
                members = [each for each in vars(base).items() if each[0] not in NOT_CALLED]
                if overload := next((key for key, value in members if _is_overload(key, value)), None):
                    raise _ImpureError(f"{base.__name__} defines {overload}")
                self._members += members
            elif not pure_parts.is_plain_base(base):
                raise _ImpureError(f"it builds on {base.__name__}")
            self._name_reads_of(base)

    def _name_reads_of(self, value: object) -> None:
        """Our own rules and helpers read the request and what a host holds, though the plugin's code names neither."""
        native = getattr(value, "_native_class", object) if isinstance(value, type) else object
        if native is not object:
            self.names.add("_request")
        if value is instance_uuids_overlap or issubclass(native, HostFilter | HostWeigher):
            self.names.add("instances")

    def _read(self, function: FunctionType) -> None:
        code = function.__code__
        outer = dict(zip(code.co_freevars, (cell.cell_contents for cell in function.__closure__ or ()), strict=True))
        self._reach((function.__defaults__, function.__kwdefaults__), f"a default of {function.__name__}")
        self._members += vars(function).items()
        scope = vars(builtins) | function.__globals__ | outer
        for definition in self._definitions(code):
            _Body(self, definition, scope, code).check()

    def _definitions(self, code: CodeType) -> list[Function]:
        """Its syntax tree; several, where lambdas share a line."""
        if (path := code.co_filename) not in self._files:
            tree = ast.parse(Path(path).read_bytes())
            self._files[path] = tree, list(_codes_in(compile(tree, path, "exec", dont_inherit=True)))
        tree, codes = self._files[path]
        found = [
            node
            for node in ast.walk(tree)
            if isinstance(node, Function)
            and min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) == code.co_firstlineno
        ]
        if not found or code not in codes:
            raise ValueError("this is not the source that runs")
        return found


class _Body(ast.NodeVisitor):
    """Checks one function, with those that are nested in it."""

    def __init__(self, purity: Purity, function: Function, scope: dict[str, Any], code: CodeType) -> None:
        self._purity, self._function, self._scope, self._name = purity, function, scope, code.co_name
        self._locals = {*code.co_varnames, *code.co_cellvars}
        self._bound = {name for each in _codes_in(code) for name in (*each.co_varnames, *each.co_cellvars)}
        # A comprehension's variable hides a global only there, but newer compilers list it with the function's own.
        loops = [node.target for node in ast.walk(function) if isinstance(node, ast.comprehension)]
        self._locals -= {node.id for target in loops for node in ast.walk(target) if isinstance(node, ast.Name)}
        self._fresh = self._locals - set(self._maybe_shared())

    def check(self) -> None:
        for node in self._function.body if isinstance(self._function.body, list) else [self._function.body]:
            self.visit(node)

    def _maybe_shared(self) -> Iterator[str]:
        """The variables that may hold something older than this call."""
        harmless: set[ast.AST] = set()
        for node in ast.walk(self._function):  # parents come first
            if isinstance(node, ast.AugAssign) or (isinstance(node, ast.AnnAssign) and self._is_new(node.value)):
                harmless.add(node.target)
            elif isinstance(node, ast.Assign) and self._is_new(node.value):
                harmless.update(node.targets)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node not in harmless:
                yield node.id
            elif isinstance(node, ast.arg):
                yield node.arg
            elif isinstance(node, ast.ExceptHandler | ast.FunctionDef) and node.name:
                yield node.name

    def _is_new(self, node: ast.expr | None) -> bool:
        if isinstance(node, ast.Call):
            return any(self._value_of(node.func) is maker for maker in MAKERS)
        return isinstance(node, NEW_VALUES + NEW_VALUES_OF_LOOPS)

    def _value_of(self, node: ast.expr) -> Any:
        """What a global name, or a module's member, surely stands for; else None."""
        if isinstance(node, ast.Name):
            return None if node.id in self._bound else self._scope.get(node.id)
        if isinstance(node, ast.Attribute) and isinstance(module := self._value_of(node.value), ModuleType):
            return vars(module).get(node.attr)
        return None

    def _refuse(self, verb: str, node: ast.AST) -> None:
        raise _ImpureError(f"{self._name} {verb} {ast.unparse(node).splitlines()[0]}")

    def _changes(self, node: ast.expr) -> None:
        if not (isinstance(node, ast.Name) and node.id in self._fresh):
            self._refuse("may change", node)

    def generic_visit(self, node: ast.AST) -> None:
        if isinstance(node, ast.Global | ast.Nonlocal | ast.Import | ast.ImportFrom | ast.ClassDef | ast.Match):
            self._refuse("contains", node)
        super().generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> None:
        self._purity._reach(node.value, "a constant")

    def visit_Name(self, node: ast.Name) -> None:
        if node.id in self._scope and node.id not in self._locals:
            self._purity._reach(self._scope[node.id], node.id)
        elif node.id not in self._bound:
            self._refuse("uses", node)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        owner = self._value_of(node.value)
        if not isinstance(node.ctx, ast.Load):
            self._refuse("changes", node)
        elif isinstance(owner, ModuleType):
            if node.attr not in vars(owner):
                self._refuse("uses", node)
            self._purity._reach(vars(owner)[node.attr], ast.unparse(node))
        elif node.attr == "__name__" and re.fullmatch(r"type\(\w+\)|\w+\.__class__", ast.unparse(node.value)):
            pass
        elif owner is dict and node.attr != "fromkeys":  # it would read a dict unseen
            self._refuse("uses", node)
        else:
            self._names(node.attr, node.value)
            self.visit(node.value)

    def _names(self, attribute: str, owner: ast.expr) -> None:
        if _is_dunder(attribute) or attribute in pure_parts.UNSAFE_ATTRIBUTES:
            self._refuse("uses", ast.Attribute(owner, attribute))
        is_text = isinstance(owner, ast.Constant) or type(self._value_of(owner)) is str
        if attribute in ("format", "format_map") and not is_text:  # a template names attributes
            self._refuse("may read anything by", ast.Attribute(owner, attribute))
        if attribute in MUTATORS:
            self._changes(owner)
        self._purity.names.add(attribute)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        if isinstance(node.ctx, ast.Store) and isinstance(node.value, ast.Attribute) and node.value.attr == "limits":
            self._purity.writes_limits = True
        elif not isinstance(node.ctx, ast.Load):
            self._changes(node.value)
        self.generic_visit(node)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        """On a list, a set or a dict, most of these operators work in place."""
        is_arithmetic = isinstance(node.op, ast.Div | ast.FloorDiv | ast.Mod | ast.Pow) or (
            isinstance(node.value, ast.Constant)
            and type(node.value.value) in (int, float)
            and not isinstance(node.op, ast.Mult)
        )
        if not is_arithmetic:
            self._changes(node.target)
        self._purity.steps_in_place |= is_arithmetic
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        called, arguments = self._value_of(node.func), [*node.args, *(each.value for each in node.keywords)]
        if called is getattr or called is hasattr:
            if not (len(node.args) > 1 and isinstance(node.args[1], ast.Constant)):
                self._refuse("may read anything by", node)
            self._names(str(ast.literal_eval(node.args[1])), node.args[0])
        elif called is super:
            arguments = arguments[1:]  # it names a class, but does not call it
        else:
            self.visit(node.func)
        is_logged = isinstance(node.func, ast.Attribute) and node.func.attr in LOG_METHODS
        is_logged = is_logged and type(self._value_of(node.func.value)) is Log  # type: ignore[attr-defined]
        for argument in arguments:
            (self._visit_logged if is_logged else self.visit)(argument)

    def _visit_logged(self, node: ast.expr) -> None:
        """Many filters log the server's uuid, and no verdict depends on that."""
        if isinstance(node, ast.Attribute) and node.attr == "instance_uuid":
            self._purity._logged.add(node.attr)
            self.visit(node.value)
        elif isinstance(node, ast.Dict):
            for part in filter(None, [*node.keys, *node.values]):
                self._visit_logged(part)
        else:
            self.visit(node)


def _is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _is_overload(name: str, value: object) -> bool:
    return _is_dunder(name) and name not in SPECIAL_METHODS and (callable(value) or hasattr(value, "__get__"))


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)
