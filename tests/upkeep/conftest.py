from tests.cli.conftest import rulecast

__all__ = ["rulecast"]
