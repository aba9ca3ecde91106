"""The Python functions and classes behind a package's public names."""

import enum
import importlib
import inspect
import pkgutil
import re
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


def constructors(cls):
    return list(filter(inspect.isfunction, [cls.__new__, cls.__init__]))


def public_objects(package):
    """The public functions, the classes that the API offers and their members, each with a name.

    Left out is what runs no code of the package: a class with no constructor in Python, such as a
    plain exception; an abstract method; and a method that `dataclass` or `NamedTuple` wrote.
    """

    def is_ours(cls):
        return cls.__module__.partition(".")[0] == package.__name__

    def is_written_here(function):
        return inspect.unwrap(function).__code__.co_filename.startswith(package.__path__[0])

    names, classes = {}, set()
    # Bases come first, so that a member is named after the class that defines it.
    found = sorted(exports(package), key=lambda pair: len(getattr(pair[1], "__mro__", ())))
    # The instances of some classes, such as `dtype` or an enum, are made during the import.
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
            if constructors(value) and value not in ready_made and not issubclass(value, enum.Enum):
                names[value] = name
            found += [(f"{name}.{key}", member) for key, member in members(value)]
    return names
