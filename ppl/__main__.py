"""`python -m ppl` is the `ppl` command."""

from ppl.terminal.main import main

main()
