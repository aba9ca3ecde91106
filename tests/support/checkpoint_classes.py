"""Classes of a user's, one for each way in which `pickle` stores an object."""

import collections
import dataclasses
import enum

import wengert

Point = collections.namedtuple("Point", "x y")
Colour = enum.Enum("Colour", "RED GREEN")
Permission = enum.IntFlag("Permission", "READ WRITE")


class Image(wengert.Tensor):
    pass


class Quantized(wengert.nn.Parameter):
    pass


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    lr: float


@dataclasses.dataclass
class Config:
    lr: object

    class Nested:
        pass

    @classmethod
    def default(cls):
        return cls(0.1)

    def scaled(self):
        return 2 * self.lr


class History(list):
    pass


class Settings(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.source = "yaml"


class Tags(set):
    pass


class Name(str):
    pass


class Length:
    def __new__(cls, value, *, unit):
        self = super().__new__(cls)
        self.value, self.unit = value, unit
        return self

    def __getnewargs_ex__(self):
        return (self.value,), {"unit": self.unit}


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


class Rebuilt:
    """Its pickle calls `helper`, and does not name the class."""

    def __init__(self, helper):
        self.helper = helper

    def __reduce__(self):
        return self.helper, (), None if self.helper is int else {"epoch": 3}

    @classmethod
    def again(cls):
        return cls(cls.again)


def rebuild():
    return Rebuilt(rebuild)
