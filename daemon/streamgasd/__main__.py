"""`python -m streamgasd` is the `streamgas` command."""

from streamgasd.cli import main

main(prog_name="streamgas")
