"""`python -m temporal_hts` is the `temporal-hts` command."""

from temporal_hts.cli.main import main

main(prog_name="temporal-hts")
