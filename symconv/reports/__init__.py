"""Text, LaTeX, plots and files, made from records that know nothing of them.

Each module registers its forms with :mod:`symconv.display`, which imports this package when a form is first asked for.
"""

from importlib import import_module
from pkgutil import walk_packages

for _module in walk_packages(__path__, f"{__name__}."):
    import_module(_module.name)
