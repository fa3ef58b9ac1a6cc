"""`python -m ancgen.cli`."""

from ancgen.cli import main

main()
