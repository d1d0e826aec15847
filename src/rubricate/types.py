"""The types of Google's evaluation SDK, under the same names."""

from rubricate.google.types import *  # noqa: F403
from rubricate.google.types import __getattr__ as __getattr__
