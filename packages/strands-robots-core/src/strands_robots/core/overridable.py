"""A default that a subclass may replace with a property, a class attribute or `self.name = ...`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    overridable = property
else:

    class overridable:
        """Like a read-only `property`, but assigning to it on an instance shadows it."""

        def __init__(self, getter):
            self._getter = getter
            self.__doc__ = getter.__doc__

        def __get__(self, instance, owner=None):
            return self if instance is None else self._getter(instance)
