"""`python -m alnhdl`."""

from alnhdl.cli.main import main

main()
