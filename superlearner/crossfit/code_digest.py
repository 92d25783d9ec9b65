"""A digest of all the code that some objects can reach, so that the cache notices any edit."""

import dis
import site
import sys
import sysconfig
from abc import ABC
from collections.abc import Iterator
from functools import cache, cached_property
from importlib import import_module
from logging import Logger
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher

_INSTALLED = tuple(
    Path(str(folder)).resolve()
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(__file__).parents[1],  # The cache's key covers this package's source already.
    )
)
_CACHED: Any = type(cache(len))  # Pickling would keep only such a function's name.
_BOOKKEEPING = {"__dict__", "__weakref__", "__slotnames__", "_abc_impl", "__firstlineno__"}
_BOOKKEEPING |= {"__dataclass_fields__", "__dataclass_params__", "__doc__"}
_MODULE_BOOKKEEPING = ("__builtins__", "__spec__", "__loader__", "__warningregistry__")


def code_digest(value: Any) -> list[str]:
    """Installed code counts by its version. The caller's own counts by its instructions, and by
    every function, class, module and value that they name, however indirectly."""
    definitions: list[Any] = []
    digests = [_Hasher(definitions).hash(value)]
    for definition in definitions:  # Hashing one may add others.
        digests.append(_Hasher(definitions).hash(_contents(definition)))
    return digests


class _Hasher(NumpyHasher):
    """Hashes a definition as its place in a list, so that cycles end."""

    def __init__(self, definitions: list[Any]) -> None:
        super().__init__("sha1", coerce_mmap=True)
        self._definitions = definitions

    def save(self, value: Any) -> None:
        if isinstance(value, Logger) or type(value).__module__ == "_thread":  # Such as a lock.
            value = type(value).__name__
        elif isinstance(value, MappingProxyType):
            value = dict(value)
        elif isinstance(value, _CACHED):
            value = [value.__wrapped__]
        elif isinstance(value, type | FunctionType | ModuleType):
            if not any(value is known for known in self._definitions):
                self._definitions.append(value)
            place = next(k for k, known in enumerate(self._definitions) if known is value)
            value = f"definition {place}"
        super().save(value)


def _contents(definition: Any) -> Any:
    is_module = isinstance(definition, ModuleType)
    module = definition.__name__ if is_module else definition.__module__
    if (version := _installed_version(str(module))) is not None:
        # A decorator's wrapper is installed code around the caller's.
        return module, getattr(definition, "__qualname__", ""), version, _decorated(definition)
    if is_module:
        return {k: v for k, v in vars(definition).items() if k not in _MODULE_BOOKKEEPING}
    if isinstance(definition, type):
        own = {k: _unwrapped(v) for k, v in vars(definition).items() if k not in _BOOKKEEPING}
        return [base for base in definition.__bases__ if base is not ABC], own
    codes, scope = list(_nested(definition.__code__)), definition.__globals__
    steps = [step for code in codes for step in dis.get_instructions(code)]
    named = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    imported = [step.argval for step in steps if step.opname == "IMPORT_NAME"]
    taken = [step.argval for step in steps if step.opname == "IMPORT_FROM"]  # Some are modules.
    imported += [f"{module}.{name}".lstrip(".") for module in imported for name in taken]
    return (
        [(code.co_code, code.co_names) for code in codes],
        [one for code in codes for one in code.co_consts if not isinstance(one, CodeType)],
        (definition.__defaults__, definition.__kwdefaults__),
        _decorated(definition),
        [cell.cell_contents for cell in definition.__closure__ or ()],
        {name: scope[name] for name in named if name in scope},
        [_imported(name, scope.get("__package__")) for name in imported],
    )


def _installed_version(name: str) -> str | None:
    """The version of an installed module, or None if it is the caller's own."""
    if name in sys.builtin_module_names or name.split(".")[0] in sys.stdlib_module_names:
        return sys.version
    file = getattr(sys.modules.get(name), "__file__", None)
    if file is None or not any(Path(file).resolve().is_relative_to(one) for one in _INSTALLED):
        return None
    package = sys.modules[name.split(".")[0]]
    return str(getattr(package, "__version__", None) or Path(file).stat().st_mtime_ns)


def _decorated(definition: Any) -> list[Any]:
    own = vars(definition) if isinstance(definition, FunctionType) else {}
    return [own.get("__wrapped__"), own.get("registry")]


def _unwrapped(member: Any) -> Any:
    """A class's member as something that can be hashed."""
    if isinstance(member, property):
        return member.fget, member.fset
    if isinstance(member, cached_property):
        return member.func
    is_slot = type(member).__name__ in ("member_descriptor", "getset_descriptor")
    return None if is_slot else getattr(member, "__func__", member)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _imported(name: str, package: str | None) -> ModuleType | None:
    """A module that a function imports when it runs, absolutely or from its own package."""
    for full_name in (name, f"{package}.{name}".strip(".")):
        try:
            return import_module(full_name)
        except ImportError, ValueError:
            continue
    return None
