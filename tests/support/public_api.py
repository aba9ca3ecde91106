"""The Python functions behind a package's public names."""

import functools
import importlib
import inspect
import pkgutil
import re
import types
import typing

ACCESSORS = {"__func__": "", "fget": "", "fset": " (setter)", "fdel": " (deleter)"}


def exports(package):
    modules = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    for path in [package.__name__, *(each.name for each in modules if "._" not in each.name)]:
        module = importlib.import_module(path)
        for name in getattr(module, "__all__", dir(module)):
            if not name.startswith("_"):
                yield f"{path}.{name}", getattr(module, name)


def members(cls):
    """The public and the special ones, its own or inherited."""
    for name in dir(cls):
        is_special = name.endswith("__") and name not in ("__init__", "__new__")
        if is_special or not name.startswith("_"):
            yield name, inspect.getattr_static(cls, name)


def functions_in(name, value):
    """A function itself, or those inside a descriptor, such as a property."""
    if inspect.isfunction(value):
        return [(name, value)]
    inner = [(name + suffix, getattr(value, key, None)) for key, suffix in ACCESSORS.items()]
    if hasattr(type(value), "__get__"):
        inner += [(name, each) for each in getattr(value, "__dict__", {}).values()]
    return [(label, each) for label, each in inner if inspect.isfunction(each)]


def returned_classes(function):
    """Those that its return annotations name, such as the class of what `explain` hands out."""
    function = inspect.unwrap(function)
    for form in [function, *typing.get_overloads(function)]:
        words = re.findall(r"\w+", str(form.__annotations__.get("return")))
        yield from filter(inspect.isclass, map(function.__globals__.get, words))


def copy_of(function):
    code, scope = function.__code__.replace(), function.__globals__
    copy = types.FunctionType(code, scope, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return functools.update_wrapper(copy, function)


def public_functions(package):
    """Each public function, and each member of a class that the API offers, with a name for it.

    A class itself is represented by its constructor, if that is Python code: a plain exception
    has none. Abstract methods are left out, as are those that `dataclass` or `NamedTuple` write.
    """

    def is_ours(cls):
        return cls.__module__.partition(".")[0] == package.__name__

    def is_written_here(function):
        return inspect.unwrap(function).__code__.co_filename.startswith(package.__path__[0])

    def constructor(cls):
        for name in ("__init__", "__new__"):
            found = getattr(cls, name)
            if inspect.isfunction(found) and name not in vars(cls) and is_written_here(found):
                # With a copy of its own, making a subclass differs from making its base.
                setattr(cls, name, copy_of(found))
            if inspect.isfunction(found) and name in vars(cls):
                return getattr(cls, name)
        return None

    names, classes = {}, set()
    # Bases come first, so that a member is named after the class that defines it.
    found = sorted(exports(package), key=lambda pair: len(getattr(pair[1], "__mro__", ())))
    # Of some classes, such as `dtype`, the package makes the instances while it is imported.
    ready_made = dict.fromkeys(type(value) for _, value in found)
    found += [(f"{cls.__module__}.{cls.__qualname__}", cls) for cls in ready_made]
    for name, value in found:  # which grows meanwhile
        if not inspect.isclass(value):
            for label, function in functions_in(name, value):
                if is_written_here(function) and not hasattr(function, "__isabstractmethod__"):
                    names.setdefault(function, label)
                    returned = returned_classes(function)
                    found += [(f"{cls.__module__}.{cls.__qualname__}", cls) for cls in returned]
        elif is_ours(value) and value not in classes:
            classes.add(value)
            if value not in ready_made and (function := constructor(value)):
                names.setdefault(function, name)
            found += [(f"{name}.{key}", member) for key, member in members(value)]
    return names
