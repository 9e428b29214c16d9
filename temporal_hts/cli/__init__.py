"""The `temporal-hts` command."""
