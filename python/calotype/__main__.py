"""`python -m calotype` runs the command, for when its folder is not on PATH."""

import sys

try:
    from calotype_command import main
except ImportError:
    sys.exit("calotype: the command was not installed with this package")
main()
