"""Where `rulecast` and `python -m rulecast` start."""

import sys


def main() -> None:
    """Run the command line, which cannot itself answer Ctrl-C until it has been imported."""
    try:
        from rulecast import cli

        cli.main()
    except KeyboardInterrupt:
        print("Error: interrupted", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()
