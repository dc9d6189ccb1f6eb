"""regreen explains red CI builds. Its interface is the command line; every module is internal."""

__version__ = "0.1.0"
__all__ = ["__version__"]
