def pytest_make_parametrize_id(val, argname):
    """Archives hold the time, and every worker must give a test the same name."""
    return argname if isinstance(val, bytes) else None
